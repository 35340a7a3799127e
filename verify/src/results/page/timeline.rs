//! The chart of causes found over time.

use std::fmt::Write;

use serde::Serialize;

/// The size of the plot, as the template draws its axes.
const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 120.0;

#[derive(Serialize)]
pub(super) struct Timeline {
    /// An SVG path that steps up at each new cause.
    path: String,
    dots: Vec<(f64, f64)>,
    causes: usize,
    span: String,
}

impl Timeline {
    /// The chart from `started` to a little after the last of `times`, if there is one.
    pub fn new(started: Option<u64>, mut times: Vec<u64>) -> Option<Self> {
        times.sort_unstable();
        let start = started.unwrap_or(u64::MAX).min(*times.first()?);
        let seconds = ((times.last()? - start) as f64 * 1.1).ceil().max(1.0);
        let (mut path, mut dots) = (format!("M0 {HEIGHT}"), Vec::new());
        for (count, time) in (1..).zip(&times) {
            let x = (WIDTH * (time - start) as f64 / seconds).round();
            let y = (HEIGHT * (1.0 - f64::from(count) / times.len() as f64)).round();
            _ = write!(path, "H{x}V{y}");
            dots.push((x, y));
        }
        let span = match seconds {
            ..120.0 => format!("{seconds} s"),
            ..7200.0 => format!("{:.0} min", seconds / 60.0),
            _ => format!("{:.1} h", seconds / 3600.0),
        };
        Some(Self { path: format!("{path}H{WIDTH}"), dots, causes: times.len(), span })
    }
}
