//! The options that select jobs, made from the table of a filter's fields.

use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use retry_queue::__operator::{Arity, FIELDS, Field};
use retry_queue::{Filter, State};

pub struct Selection(pub Filter);

fn argument(field: &'static Field) -> Arg {
    let check = |text: &str| field.narrow(Filter::all(), text).map(|_| text.to_owned());
    let action = if field.arity == Arity::One { ArgAction::Set } else { ArgAction::Append };
    let argument = Arg::new(field.name).value_name(field.value_name).help(field.help);
    let argument = argument.action(action).value_parser(check);
    let option = argument.clone().long(field.name.replace('_', "-")).short(field.short);
    match field.name {
        "id" => argument,
        "priority" => option.allow_hyphen_values(true),
        // So that the help and the shell's completion list them.
        "state" => option
            .value_delimiter(',')
            .ignore_case(true)
            .value_parser(PossibleValuesParser::new(State::ALL.iter().map(|it| it.as_str()))),
        _ => option,
    }
}

impl Args for Selection {
    fn augment_args(command: Command) -> Command {
        command.args(FIELDS.iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Selection {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let narrow = |filter: Filter, field: &Field| {
            let mut texts = matches.get_many::<String>(field.name).unwrap_or_default();
            texts.try_fold(filter, |filter, text| field.narrow(filter, text))
        };
        let filter = FIELDS.iter().try_fold(Filter::all(), narrow);
        filter.map(Self).map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, why))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
