//! The `gcn-tv` command.

/// Checking allocates much, and the system allocator takes a fifth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    gcn_tv::commands::main()
}
