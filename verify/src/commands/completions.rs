//! `gcn-tv completions`

use anyhow::Result;
use clap::CommandFactory;

use crate::exit::Exit;

/// Print a script that completes gcn-tv's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gcn-tv completions bash > ~/.local/share/bash-completion/completions/gcn-tv")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Command::command(), "gcn-tv", &mut script);
    // For bash, clap_complete spells the hyphen in our name in two ways, and then matches no subcommand.
    let script = String::from_utf8(script)?.replace("gcn__subcmd__tv", "gcn__tv");
    crate::system::output::write("-".as_ref(), script.as_bytes())?;
    Ok(Exit::Right)
}
