//! Progress on standard error: a bar on a terminal, and elsewhere a plain line now and then.

use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// How far a command has come.
pub struct Progress {
    bar: ProgressBar,
    total: u64,
    noun: &'static str,
    verdicts: u64,
    last_line: Instant,
}

impl Progress {
    /// Progress through `total` things. `noun` names them, in the plural.
    pub fn new(total: u64, noun: &'static str) -> Self {
        let style = ProgressStyle::with_template(&format!("{{elapsed}} [{{bar:30}}] {{pos}}/{{len}} {noun}{{msg}}"));
        let bar = ProgressBar::new(total).with_style(style.expect("a valid template").progress_chars("=> "));
        // The bar panics if its thread cannot start.
        let can_tick = || std::thread::Builder::new().spawn(|| {}).is_ok_and(|thread| thread.join().is_ok());
        if total > 0 && !bar.is_hidden() && can_tick() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { bar, total, noun, verdicts: 0, last_line: Instant::now() }
    }

    /// One more thing is done.
    pub fn advance(&mut self) {
        self.bar.inc(1);
    }

    /// One more verdict is reached.
    pub fn count(&mut self) {
        self.verdicts += 1;
        if !self.bar.is_hidden() {
            self.bar.set_message(format!(", {} verdicts", self.verdicts));
        } else if self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            let Self { total, noun, verdicts, .. } = self;
            _ = writeln!(std::io::stderr(), "{}/{total} {noun}, {verdicts} verdicts", self.bar.position());
        }
    }

    /// Runs `print` with the bar out of the way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        if self.total == 0 { print() } else { self.bar.suspend(print) }
    }

    /// Takes the bar away.
    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
