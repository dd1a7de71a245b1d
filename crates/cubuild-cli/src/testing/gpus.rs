//! Which test has which GPU.

/// A GPU is handed out in this many shares.
const WHOLE: u32 = 1000;

/// The visible GPUs, each with its shares that are taken.
pub(super) struct Gpus(Vec<(String, u32)>);

/// What one test holds: the places of some GPUs, and its share of each.
#[derive(Default)]
pub(super) struct Lease {
    places: Vec<usize>,
    share: u32,
}

impl Gpus {
    pub(super) fn new(names: Vec<String>) -> Self {
        Self(names.into_iter().map(|name| (name, 0)).collect())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// Takes `wanted` GPUs, or a share of the least busy one, if that much is free.
    pub(super) fn take(&mut self, wanted: f64) -> Option<Lease> {
        let share = ((wanted.min(1.0) * f64::from(WHOLE)) as u32).max(1);
        let mut places: Vec<usize> =
            (0..self.0.len()).filter(|place| self.0[*place].1 + share <= WHOLE).collect();
        places.sort_by_key(|place| self.0[*place].1);
        let places = places.get(..wanted.ceil() as usize)?.to_vec();
        places.iter().for_each(|place| self.0[*place].1 += share);
        Some(Lease { places, share })
    }

    pub(super) fn give_back(&mut self, lease: &Lease) {
        lease.places.iter().for_each(|place| self.0[*place].1 -= lease.share);
    }

    /// The value of `CUDA_VISIBLE_DEVICES` for its holder.
    pub(super) fn variable(&self, lease: &Lease) -> String {
        lease.places.iter().map(|place| self.0[*place].0.as_str()).collect::<Vec<_>>().join(",")
    }
}
