//! Tests of the optimizer through its public interface.

mod filetests;
mod interface;
