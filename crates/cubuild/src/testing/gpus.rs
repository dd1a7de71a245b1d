//! Handing out GPUs, or shares of them, to the tests that run at one time.

/// A GPU is handed out in this many shares.
const WHOLE: u32 = 1000;

/// The visible GPUs, each with its name and the number of its shares that are taken.
pub(super) struct Gpus(Vec<(String, u32)>);

/// What one test holds: the indices of some GPUs, and its share of each.
#[derive(Default)]
pub(super) struct Lease {
    indices: Vec<usize>,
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
        let mut indices: Vec<usize> =
            (0..self.0.len()).filter(|index| self.0[*index].1 + share <= WHOLE).collect();
        indices.sort_by_key(|index| self.0[*index].1);
        let indices = indices.get(..wanted.ceil() as usize)?.to_vec();
        indices.iter().for_each(|index| self.0[*index].1 += share);
        Some(Lease { indices, share })
    }

    pub(super) fn give_back(&mut self, lease: &Lease) {
        lease.indices.iter().for_each(|index| self.0[*index].1 -= lease.share);
    }

    /// The value of `CUDA_VISIBLE_DEVICES` for the test that holds `lease`.
    pub(super) fn variable(&self, lease: &Lease) -> String {
        lease.indices.iter().map(|index| self.0[*index].0.as_str()).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::Gpus;

    #[test]
    fn shares_go_to_the_least_busy_gpu_and_whole_gpus_wait_for_them() {
        let mut gpus = Gpus::new(vec!["4".to_owned(), "6".to_owned()]);
        let halves = [0.5; 3].map(|share| gpus.take(share).unwrap());
        assert_eq!(halves.each_ref().map(|lease| gpus.variable(lease)), ["4", "6", "4"]);
        assert!(gpus.take(1.0).is_none());
        halves.iter().for_each(|lease| gpus.give_back(lease));
        let [none, pair] = [0.0, 2.0].map(|count| gpus.take(count).unwrap());
        assert_eq!([gpus.variable(&none), gpus.variable(&pair)], ["", "4,6"]);
    }
}
