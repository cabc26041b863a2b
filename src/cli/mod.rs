//! The command line, with one file per command.

mod bench;
mod boots;
mod command;
mod compare;
mod doctor;
mod exit;
mod knobs;
mod list;
mod manual;
mod map;
mod output;
mod postgres;
mod report;
mod review;
mod run;
mod selection;
mod side;
mod switches;
mod values;
mod variants;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;

use exit::Exit;

use crate::launch::{self, Failure};

/// Measures how an operating system puts a thread to sleep and wakes it
#[derive(Parser)]
#[command(name = "waitbench", version, after_help = AFTER_HELP)]
enum Command {
    /// Build a patch and its base, measure both, and print a short review
    #[command(after_help = review::EXAMPLES)]
    Review(Box<review::Arguments>),
    /// Show the cases, with each scenario's op and parameters
    #[command(after_help = "Example:\n  waitbench list idle --primitive poll,epoll")]
    List(Box<list::Arguments>),
    /// Say what this machine can measure, what adds noise, and the remedies
    #[command(after_help = "Example:\n  waitbench doctor")]
    Doctor,
    /// Measure in interleaved rounds, and write a result file
    #[command(after_help = run::EXAMPLES)]
    Run(Box<run::Arguments>),
    /// Measure a round trip between each pair of CPUs, and draw the map
    #[command(after_help = map::EXAMPLES)]
    Map(map::Arguments),
    /// Show the medians of result files, as a table or a plot
    #[command(
        after_help = "Examples:\n  waitbench report run.jsonl\n  waitbench report run.jsonl -o run.png"
    )]
    Report(report::Arguments),
    /// Judge what changed, between files or within one
    #[command(after_help = compare::EXAMPLES)]
    Compare(compare::Arguments),
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  waitbench completions bash > ~/.local/share/bash-completion/completions/waitbench"
    )]
    Completions { shell: Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  waitbench man | man -l -")]
    Man,
}

/// What one waitbench asks of another. They are kept out of the help and the completions.
#[derive(Parser)]
enum Internal {
    Agent {
        #[arg(long)]
        protocol: u32,
    },
    Bench(Box<bench::Arguments>),
}

const AFTER_HELP: &str = "\
Example:
  waitbench review ~/linux v6.12 series.mbox
  waitbench run pingpong --primitive poll,epoll -o run.jsonl
  waitbench compare --by primitive run.jsonl

Exit codes:
  0    success
  2    bad usage or input
  3    a trial failed
  1    with --gate: something is worse, or only the new side has a fault
  125  with --gate: nothing is worse, but the data could not have shown it";

fn parse() -> Command {
    let typed = Command::command().get_matches();
    let mut command = Command::from_arg_matches(&typed).unwrap_or_else(|error| error.exit());
    let Some((_, typed)) = typed.subcommand() else { return command };
    let run = match &mut command {
        Command::Run(run) => run,
        Command::Review(review) => &mut review.run,
        Command::List(list) => {
            list.variants.order_routes(typed);
            return command;
        }
        _ => return command,
    };
    run.commands.order_patterns(typed);
    run.variants.order_routes(typed);
    command
}

fn dispatch() -> Result<Exit> {
    let word = |position| {
        std::env::args_os()
            .nth(position)
            .and_then(|word| word.into_string().ok())
            .unwrap_or_default()
    };
    // A kernel puts the boot options that it does not know before its init's own arguments.
    if std::process::id() == 1
        && word(0) == "/init"
        && word(std::env::args_os().len() - 1) == "guest"
    {
        return launch::serve_as_guest().map(|()| Exit::Success);
    }
    match &*word(1) {
        // A run starts thousands of these, so they do without the parser.
        "trial" => launch::trial_process::main(&word(2))?,
        "janitor" => {
            launch::janitor::main(std::env::args_os().nth(2).unwrap_or_default().as_ref())?
        }
        "agent" | "bench" => match Internal::parse() {
            Internal::Agent { protocol } => launch::serve(protocol)?,

            Internal::Bench(arguments) => bench::serve(&arguments)?,
        },
        _ => match parse() {
            Command::List(arguments) => list::main(&arguments)?,
            Command::Doctor => doctor::main()?,
            Command::Run(arguments) => return run::main(&arguments),
            Command::Review(arguments) => return review::main(*arguments),
            Command::Map(arguments) => map::main(arguments)?,
            Command::Report(arguments) => report::main(&arguments)?,
            Command::Compare(arguments) => return compare::main(arguments),
            Command::Completions { shell } => manual::completions(shell, Command::command())?,
            Command::Man => manual::page(Command::command())?,
        },
    }
    Ok(Exit::Success)
}

pub fn main() -> Exit {
    dispatch().unwrap_or_else(|error| {
        if !error.is::<launch::signals::Interrupted>() {
            output::tell(&format!("error: {error:#}"));
        }
        if error.is::<Failure>() { Exit::TrialFailed } else { Exit::BadInput }
    })
}
