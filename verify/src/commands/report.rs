//! `gcn-tv report`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use gcn_tv_checker::Finding;

use crate::exit::Exit;
use crate::results::folder;
use crate::results::page::Page;
use crate::results::reporter::{print_error, printable};
use crate::results::summary::Summary;
use crate::system::output;

/// Write the verdicts and findings in output folders as one HTML page
///
/// Shards are merged. The status is 3 if one is missing or unfinished, or if something failed or was not checked, and
/// otherwise 0 whatever the verdicts are.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  gcn-tv llc kernel.ll --mcpu gfx90a --out results
  gcn-tv report results -o report.html")]
pub struct Args {
    /// Folders that --out has filled, or findings
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The page to write
    #[arg(long, short, value_name = "OUT.html")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut page = Page::default();
    let mut exit = Exit::Right;
    for path in folder::walk(&args.folders)? {
        let added = match Finding::is_in(&path) {
            true => Finding::read(&path).map_err(Into::into).and_then(|finding| page.add_finding(&path, finding)),
            false => Summary::read(&path).map(|summary| page.add_summary(&path, summary)),
        };
        if let Err(error) = added {
            print_error(&error);
            page.warn(format!("{error:#}"));
            exit = Exit::Error;
        }
    }
    ensure!(!page.is_empty(), "there are no results in {}; `--out DIR` keeps them", args.folders[0].display());
    for gap in page.gaps() {
        writeln!(std::io::stderr(), "{}", printable(&gap))?;
        page.warn(gap);
        exit = exit.max(Exit::Unknown);
    }
    output::write(&args.output, page.render()?.as_bytes())?;
    writeln!(std::io::stderr(), "{}", page.headline())?;
    Ok(exit)
}
