//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand};
use retry_queue::__operator::{parse_assignment, parse_duration, parse_id};
use retry_queue::{JobId, Json, Relaunch};

use crate::selection::Selection;

const AFTER_HELP: &str = "\
Examples:
  retryctl --db jobs.db errors --since 12h
  retryctl --db jobs.db relaunch --cause 3fa41c07 --spread 10m
  retryctl --db jobs.db list --state dead
  retryctl --db jobs.db show 17
  retryctl --db jobs.db relaunch --kind index --tag order:17
  retryctl --db jobs.db export 17 | retryctl --db debug.db import --create -
  retryctl explain 'exp(1s, max = 1h)'

Exit status:
  0  done, even if a filter matched nothing
  1  the store, a file or a record could not be used, or a change was interrupted
  2  the command line is wrong
  3  a job that was named by its id does not exist; nothing was changed
  4  a kind is past `stats --max-lag` or `--max-runtime`";

/// Inspect a retry-queue store, and relaunch what failed.
#[derive(Parser)]
#[command(name = "retryctl", version, after_help = AFTER_HELP)]
pub struct Arguments {
    /// The store: a SQLite file, or a postgres:// URL
    #[arg(
        long,
        global = true,
        value_name = "PATH_OR_URL",
        env = "RETRYCTL_DB",
        hide_env_values = true
    )]
    pub db: Option<OsString>,

    /// Print JSON instead of tables
    #[arg(long, global = true)]
    pub json: bool,

    /// Print every column in full, at a terminal and in a pipe alike
    #[arg(long, global = true)]
    pub wide: bool,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Store(Box<StoreCommand>),

    /// Print the waits of a back-off
    Explain {
        /// Back-off text, such as 'steps(20m, 2h, 8h, 24h x3, 7d)'
        #[arg(required = true)]
        text: Vec<String>,

        /// How many waits to print
        #[arg(long, short = 'n', default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
        waits: u16,
    },

    /// Print a script that completes commands and options in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Count the jobs of each kind in each state
    Stats {
        /// Exit with status 4 if a job that could run has been due for longer than this: 5m
        #[arg(long, value_name = "AGE", value_parser = parse_duration)]
        max_lag: Option<Duration>,

        /// Exit with status 4 if a job has been running for longer than this: 1h
        #[arg(long, value_name = "AGE", value_parser = parse_duration)]
        max_runtime: Option<Duration>,
    },

    /// List the keys whose jobs are held back, and then those with the most failing jobs
    Keys {
        /// Only this key
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        key: Option<String>,

        /// The most keys to list of each sort
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: u32,
    },

    /// Group the failing jobs by kind and root cause, largest group first
    ///
    /// Without --state, those are the dead, retrying and postponed jobs.
    Errors {
        #[command(flatten)]
        selection: Selection,

        /// The most groups to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: u32,
    },

    /// List jobs, newest first
    List {
        #[command(flatten)]
        selection: Selection,

        /// The most jobs to list
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: u32,

        /// List only jobs with a lower id: the next page
        #[arg(long, value_name = "ID", value_parser = parse_id)]
        before: Option<JobId>,
    },

    /// Show a job's arguments, times and failures, and what holds it
    Show {
        /// The job's id
        #[arg(value_parser = parse_id)]
        id: JobId,
    },

    /// Queue jobs again with the same id and arguments, and their tries reset
    ///
    /// Jobs named by id are relaunched if they are dead, cancelled or retrying, and made due now if
    /// they are queued for later. A filter without --state takes dead jobs only. A succeeded job needs
    /// --state succeeded. A job that is due or running is left, so to relaunch twice runs a job once.
    Relaunch(RelaunchArguments),

    /// Cancel queued, retrying and running jobs
    ///
    /// A running job stops when its worker next renews the lease.
    Cancel(Guarded),

    /// Delete succeeded, dead and cancelled jobs
    Purge(Guarded),

    /// Stop all workers from claiming jobs of a kind
    ///
    /// Running jobs finish, and pushes go on.
    Pause(OneKind),

    /// End a pause
    Resume(OneKind),

    /// Serve the dashboard and the JSON API, and print their URL
    ///
    /// Every request needs a token: the one in `RETRYCTL_TOKEN`, or else a random one that is part of the
    /// printed URL. A token in `RETRYCTL_READ_TOKEN` only reads.
    Serve {
        /// The address and port; port 0 takes a free one
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7878")]
        listen: String,

        /// Refuse every change, whatever the token
        #[arg(long)]
        read_only: bool,
    },

    /// Write jobs to standard output as JSON Lines, oldest first
    Export(Selection),

    /// Read jobs that `export` wrote: all of them, or none
    Import(ImportArguments),

    /// Bring the store's tables up to date
    ///
    /// It creates the tables in an empty database. An upgrade locks programs of earlier releases out, so
    /// stop them first. On PostgreSQL, run it as the tables' owner.
    Migrate {
        /// Print the SQL, and change nothing
        #[arg(long)]
        sql: bool,
        /// Upgrade although older workers hold leases; their jobs run again, and lose no try
        #[arg(long, conflicts_with = "sql")]
        force: bool,
    },
}

#[derive(Args)]
pub struct Guarded {
    #[command(flatten)]
    pub selection: Selection,

    /// Allow the command without an id or a filter
    #[arg(long, short)]
    pub yes: bool,

    /// Say what would change, and change no job
    #[arg(long)]
    pub dry_run: bool,

    /// Touch only jobs that the dry run which gave this token counted
    #[arg(long, value_name = "TOKEN", conflicts_with = "dry_run", value_parser = NonEmptyStringValueParser::new())]
    pub counted: Option<String>,

    /// Leave the one job that is named, unless it still has the version that `show` gave
    #[arg(long, value_name = "N", conflicts_with = "counted")]
    pub version: Option<i64>,
}

#[derive(Args)]
pub struct RelaunchArguments {
    #[command(flatten)]
    pub jobs: Guarded,

    /// Make the jobs due one after another, evenly over this time: 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    spread: Option<Duration>,

    /// Relaunch only this many, oldest first
    #[arg(long, short = 'n')]
    pub limit: Option<u32>,

    /// Try now, and stay on the back-off's schedule if that fails
    #[arg(long)]
    keep_tries: bool,

    /// Drop the jobs' checkpoints
    #[arg(long)]
    restart: bool,

    /// Replace an argument of one job, and drop its checkpoint and tags: 'doc="a.xml"'
    #[arg(long, value_name = "NAME=JSON", value_parser = parse_assignment)]
    pub set: Vec<(String, Json)>,

    /// Keep the tags of a job whose arguments are set
    #[arg(long, requires = "set")]
    keep_tags: bool,
}

impl RelaunchArguments {
    pub fn options(&self) -> Relaunch {
        let options = self.spread.into_iter().fold(Relaunch::new(), Relaunch::spread);
        let options = if self.keep_tries { options.keep_tries() } else { options };
        let options = if self.restart { options.restart() } else { options };
        let options = if self.keep_tags { options.keep_tags() } else { options };
        self.set.iter().fold(options, |options, (name, value)| options.set(name, value.clone()))
    }
}

#[derive(Args)]
pub struct OneKind {
    /// The jobs' name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub kind: String,

    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct ImportArguments {
    /// The file, of up to 1 GiB, or - for standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,

    /// Create the store if there is none
    #[arg(long)]
    pub create: bool,

    /// Give the jobs new ids, instead of refusing ids that are in use
    #[arg(long)]
    pub new_ids: bool,

    /// Check the jobs against the store, and store nothing
    #[arg(long)]
    pub dry_run: bool,
}
