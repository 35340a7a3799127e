//! Joins the checker to the optimizer and to `llc`.
