//! How long to wait before asking a busy server again, and when to stop asking.

use std::time::Duration;

/// R2 and Google Cloud Storage take one write of an object in a second.
const FIRST_WAIT_OF_UPLOAD: Duration = Duration::from_secs(1);
const FIRST_WAIT_OF_LOOK_UP: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The waits of one request.
pub(crate) struct Backoff {
    next_wait: Duration,
    /// How long the server may go without taking any request of this kind.
    patience: Duration,
    /// How long all tries of the request may take.
    limit: Duration,
}

impl Backoff {
    /// A step of the build waits for a look-up, so all its tries share one timeout.
    pub(crate) fn of_look_up(timeout: Duration) -> Self {
        Self { next_wait: FIRST_WAIT_OF_LOOK_UP, patience: timeout, limit: timeout }
    }

    /// An upload may go on until `limit`, as long as others get through.
    pub(crate) fn of_upload(timeout: Duration, limit: Duration) -> Self {
        Self { next_wait: FIRST_WAIT_OF_UPLOAD, patience: timeout, limit }
    }

    /// The wait before the next try, if there is to be one.
    ///
    /// The first try began `spent` ago, and the server has taken nothing for `stalled`. It may have
    /// asked for a wait itself. A random part keeps processes from all returning at once.
    pub(crate) fn wait(
        &mut self,
        spent: Duration,
        stalled: Duration,
        retry_after: Option<Duration>,
    ) -> Option<Duration> {
        let usual = self.next_wait.mul_f64(1.0 + fastrand::f64() / 2.0);
        self.next_wait = (self.next_wait * 2).min(LONGEST_WAIT);
        let wait = usual.max(retry_after.unwrap_or_default());
        (stalled < self.patience && spent.saturating_add(wait) <= self.limit).then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Backoff;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn the_waits_of_a_look_up_grow_and_stay_within_its_timeout() {
        let (mut backoff, mut waits) = (Backoff::of_look_up(10 * SECOND), Vec::new());
        while let Some(wait) = backoff.wait(waits.iter().sum(), waits.iter().sum(), None) {
            waits.push(wait);
        }
        assert!(waits.len() >= 6 && waits[..5].is_sorted(), "{waits:?}");
        assert!(waits.iter().sum::<Duration>() <= 10 * SECOND, "{waits:?}");
    }

    #[test]
    fn an_upload_waits_as_asked_while_the_server_takes_others() {
        let wait = |spent: u32, stalled: u32, asked: u32| {
            let mut backoff = Backoff::of_upload(10 * SECOND, 60 * SECOND);
            backoff.wait(spent * SECOND, stalled * SECOND, Some(asked * SECOND))
        };
        assert_eq!([wait(0, 0, 30), wait(40, 9, 5)], [Some(30 * SECOND), Some(5 * SECOND)]);
        assert_eq!([wait(0, 0, 61), wait(11, 11, 1)], [None, None]);
    }
}
