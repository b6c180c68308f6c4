//! Time that stands still while the process is suspended, for deciding that something hangs.
//!
//! The system's monotonic clock goes on through Ctrl-Z, and `SIGSTOP` cannot be caught. So a thread reads that
//! clock all the time, and a long gap between two readings is not counted.

use std::ops::Add;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{self, Duration};

pub(super) const TICK: Duration = Duration::from_millis(25);
/// The most that a gap counts for. On a machine so busy that ticks come later, timeouts only get longer.
const LONGEST_GAP: Duration = Duration::from_millis(125);

/// As [`std::time::Instant`], on that clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

/// The last reading of the system's clock, and ours at that time.
static READING: LazyLock<Mutex<(time::Instant, Instant)>> = LazyLock::new(|| {
    // Without the thread, the readings of whoever waits for a timeout still drive the clock.
    let _ = thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(TICK);
            Instant::now();
        }
    });
    Mutex::new((time::Instant::now(), Instant(Duration::ZERO)))
});

impl Instant {
    pub fn now() -> Instant {
        let mut reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
        let now = time::Instant::now();
        *reading = (now, reading.1 + (now - reading.0).min(LONGEST_GAP));
        reading.1
    }

    pub fn elapsed(self) -> Duration {
        Instant::now().saturating_duration_since(self)
    }

    pub fn saturating_duration_since(self, earlier: Instant) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    fn add(self, duration: Duration) -> Instant {
        Instant(self.0.saturating_add(duration))
    }
}
