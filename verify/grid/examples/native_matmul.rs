//! Multiplies two square matrices with three plain loops, as the baseline of `gcn-tv run` on a grid.
//!
//! Usage: `native_matmul SIZE`. The factors' elements are those of `ci/matmul.py`. It prints the seconds of the loops, and
//! the sum of the product's elements, each weighted by its place.

use std::hint::black_box;
use std::time::Instant;

fn main() {
    let size: usize = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("the size is an argument");
    let [a, b] = [7, 5].map(|period| black_box((0..size * size).map(|at| (at % period) as f32).collect::<Vec<_>>()));
    let (mut product, start) = (vec![0.0; size * size], Instant::now());
    for row in 0..size {
        for column in 0..size {
            let mut sum = 0.0;
            for k in 0..size {
                sum += a[row * size + k] * b[k * size + column];
            }
            product[row * size + column] = sum;
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    println!("{seconds} {}", (0..).zip(product).map(|(at, value): (u64, f32)| at * value as u64).sum::<u64>());
}
