//! How many processes may run: the job limit, the jobserver's tokens, and memory.

use rustc_hash::FxHashMap;

/// What a compiler is taken to need while no run of its kind has been seen.
const UNKNOWN_PEAK: u64 = 2 << 30;

/// The account of running processes. `Token` is a jobserver's, which goes back when it is dropped.
pub(crate) struct Pool<Token> {
    /// How many processes may run at once.
    pub(crate) limit: usize,
    /// The bytes that all of them together may need.
    pub(crate) memory: u64,
    running: usize,
    reserved: u64,
    /// What fork servers hold while they wait.
    pub(crate) resident: u64,
    /// Without a jobserver there is no list. With one, each process but the first needs a token.
    tokens: Option<Vec<Token>>,
    /// The largest peak of each kind of process so far.
    peaks: FxHashMap<&'static str, u64>,
}

/// What a process asks for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Need {
    /// The name of its kind.
    pub(crate) kind: &'static str,
    /// Its peak memory in an earlier build.
    pub(crate) earlier_peak: Option<u64>,
    /// Whether nothing else may run beside it.
    pub(crate) alone: bool,
}

/// The right to run one process, which must be given back to [`Pool::release`].
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    kind: &'static str,
    reserved: u64,
}

/// What some running processes hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Holding {
    pub(crate) processes: usize,
    pub(crate) bytes: u64,
}

cubuild_os::stored!(Holding { processes, bytes });

impl Holding {
    /// The same with one more process, which holds `bytes`.
    pub(crate) fn with(self, bytes: u64) -> Self {
        Self { processes: self.processes + 1, bytes: self.bytes.saturating_add(bytes) }
    }
}

/// Why a process must wait.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Shortage {
    JobsOrMemory,
    Token,
}

impl<Token> Pool<Token> {
    pub(crate) fn new(limit: usize, memory: u64, has_jobserver: bool) -> Self {
        let (tokens, peaks) = (has_jobserver.then(Vec::new), FxHashMap::default());
        Self { limit, memory: memory.max(1), running: 0, reserved: 0, resident: 0, tokens, peaks }
    }

    pub(crate) fn holding(&self) -> Holding {
        Holding { processes: self.running, bytes: self.reserved }
    }

    /// How many more processes could start now, as far as is known without asking a jobserver.
    pub(crate) fn idle(&self) -> usize {
        let limit = self.tokens.as_ref().map_or(self.limit, |held| self.limit.min(held.len() + 1));
        limit.saturating_sub(self.running)
    }

    pub(crate) fn acquire(&mut self, need: Need) -> Result<Slot, Shortage> {
        let reserved = self.room_for(need)?;
        self.running += 1;
        self.reserved += reserved;
        Ok(Slot { kind: need.kind, reserved })
    }

    /// The bytes that a process would be given, if it could start now.
    pub(crate) fn room_for(&self, need: Need) -> Result<u64, Shortage> {
        let peak = need.earlier_peak.or(self.peaks.get(need.kind).copied());
        let expected = peak.map_or(UNKNOWN_PEAK, |peak| peak.saturating_add(peak / 8));
        let reserved = if need.alone { self.memory } else { expected.clamp(1, self.memory) };
        let free = (self.memory - self.reserved).saturating_sub(self.resident);
        if self.running == self.limit || (self.running > 0 && reserved > free) {
            return Err(Shortage::JobsOrMemory);
        }
        if self.tokens.as_ref().is_some_and(|held| self.running > held.len()) {
            return Err(Shortage::Token);
        }
        Ok(reserved)
    }

    /// Takes a slot back from a process that needed `peak` bytes.
    pub(crate) fn release(&mut self, slot: Slot, peak: u64) {
        self.running -= 1;
        self.reserved -= slot.reserved;
        let largest = self.peaks.entry(slot.kind).or_default();
        *largest = peak.max(*largest);
    }

    pub(crate) fn add_token(&mut self, token: Token) {
        self.tokens.get_or_insert_default().push(token);
    }

    /// Gives back the tokens that no running process needs.
    pub(crate) fn return_spare_tokens(&mut self) {
        let needed = self.running.saturating_sub(1);
        self.tokens.iter_mut().for_each(|held| held.truncate(needed));
    }
}

#[cfg(test)]
mod tests {
    use super::{Need, Pool, Shortage};
    const NEW: Need = Need { kind: "compile", earlier_peak: None, alone: false };

    #[test]
    fn memory_admits_by_the_peaks_seen_so_far() {
        let mut pool = Pool::<()>::new(8, 3 << 30, false);
        let first = pool.acquire(NEW).unwrap();
        assert_eq!(pool.acquire(NEW), Err(Shortage::JobsOrMemory));
        pool.release(first, 800 << 20);
        let slots: Vec<_> = std::iter::from_fn(|| pool.acquire(NEW).ok()).collect();
        assert_eq!(slots.len(), 3);
        assert!(pool.acquire(Need { earlier_peak: Some(1 << 20), ..NEW }).is_ok());
        assert!(pool.acquire(Need { earlier_peak: Some(1), alone: true, ..NEW }).is_err());
    }

    #[test]
    fn fork_servers_take_memory_but_never_stop_the_build() {
        let mut pool = Pool::<()>::new(8, 5 << 30, false);
        pool.resident = 4 << 30;
        assert!(pool.acquire(NEW).is_ok());
        assert_eq!(pool.acquire(NEW), Err(Shortage::JobsOrMemory));
        pool.resident = 1 << 30;
        assert!(pool.acquire(NEW).is_ok());
    }

    #[test]
    fn each_process_but_the_first_needs_a_token() {
        let token = std::rc::Rc::new(());
        let mut pool = Pool::new(2, u64::MAX, true);
        let first = pool.acquire(NEW).unwrap();
        assert_eq!(pool.acquire(NEW), Err(Shortage::Token));
        pool.add_token(token.clone());
        assert!(pool.acquire(NEW).is_ok());
        assert_eq!(pool.acquire(NEW), Err(Shortage::JobsOrMemory));
        pool.release(first, 0);
        pool.return_spare_tokens();
        assert_eq!(std::rc::Rc::strong_count(&token), 1);
    }
}
