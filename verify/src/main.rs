//! The `gcn-tv` command.

fn main() -> std::process::ExitCode {
    gcn_tv::commands::main()
}
