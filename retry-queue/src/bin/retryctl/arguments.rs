//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use retry_queue::__operator::{parse_assignment, parse_duration, parse_group};
use retry_queue::{Filter, JobId, Json, Relaunch, State};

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
  4  a kind lags by more than `stats --max-lag`";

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
        #[arg(long, value_name = "ID")]
        before: Option<JobId>,
    },

    /// Show a job's arguments, times and failures
    Show {
        /// The job's id
        id: JobId,
    },

    /// Queue jobs again with the same id and arguments, and their tries reset
    ///
    /// Jobs named by id are relaunched if they are dead, cancelled or retrying. A filter without
    /// --state takes dead jobs only. A succeeded job needs --state succeeded. A queued or running
    /// job is never touched, so to relaunch twice runs a job once.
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

    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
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

    /// Replace an argument of one job, and drop its checkpoint: 'doc="a.xml"'
    #[arg(long, value_name = "NAME=JSON", value_parser = parse_assignment)]
    pub set: Vec<(String, Json)>,
}

impl RelaunchArguments {
    pub fn options(&self) -> Relaunch {
        let options = self.spread.into_iter().fold(Relaunch::new(), Relaunch::spread);
        let options = if self.keep_tries { options.keep_tries() } else { options };
        let options = if self.restart { options.restart() } else { options };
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

#[derive(Args)]
pub struct Selection {
    /// Only these jobs
    #[arg(value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<JobId>,

    /// Only jobs in one of these states
    #[arg(long, short, value_delimiter = ',', ignore_case = true, value_parser = state())]
    pub state: Vec<State>,

    /// Only jobs of this kind; repeat it for any of several
    #[arg(long, short)]
    pub kind: Vec<String>,

    /// Only jobs with this tag; repeat it for all of several
    #[arg(long, short)]
    tag: Vec<String>,

    /// Only jobs that finished, or if unfinished were pushed, at least this long ago: 90m, '7 days'
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    older_than: Option<Duration>,

    /// Only jobs that finished, or if unfinished were last tried or pushed, within this time: 2h
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    since: Option<Duration>,

    /// Only the jobs of a group that `errors` lists; repeat it for any of several
    #[arg(long, value_name = "GROUP", value_delimiter = ',', value_parser = parse_group)]
    cause: Vec<String>,

    /// Only failing jobs whose latest error has this text, in any case; repeat it for all of several
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    error: Vec<String>,

    /// Only jobs with this key; repeat it for any of several
    #[arg(long)]
    key: Vec<String>,

    /// Only jobs with one of these priorities
    #[arg(long, value_name = "N", value_delimiter = ',', allow_negative_numbers = true)]
    priority: Vec<i16>,

    /// Only jobs that have had at least this many tries
    #[arg(long, value_name = "N")]
    min_tries: Option<u32>,

    /// Spare jobs with a higher id, such as those pushed since a dry run
    #[arg(long, value_name = "ID")]
    up_to: Option<JobId>,
}

impl Selection {
    pub fn filter(&self) -> Filter {
        let filter = self.ids.iter().copied().fold(Filter::all(), Filter::id);
        let filter = self.state.iter().copied().fold(filter, Filter::state);
        let filter = self.kind.iter().fold(filter, Filter::kind);
        let filter = self.tag.iter().fold(filter, Filter::tag);
        let filter = self.cause.iter().fold(filter, Filter::cause);
        let filter = self.error.iter().fold(filter, Filter::error);
        let filter = self.key.iter().fold(filter, Filter::key);
        let filter = self.priority.iter().copied().fold(filter, Filter::priority);
        let filter = self.min_tries.into_iter().fold(filter, Filter::min_tries);
        let filter = self.up_to.into_iter().fold(filter, Filter::up_to);
        let filter = self.since.into_iter().fold(filter, Filter::since);
        self.older_than.into_iter().fold(filter, Filter::older_than)
    }
}

fn state() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::ALL.iter().map(|state| state.as_str())).try_map(|name| {
        let mut states = State::ALL.iter().copied();
        states.find(|state| name.eq_ignore_ascii_case(state.as_str())).ok_or("no such state")
    })
}
