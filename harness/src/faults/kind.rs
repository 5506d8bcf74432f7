//! The kinds of fault, and their names in `--faults` and in `faults.csv`.

use strum::{Display, EnumString, VariantArray, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum FaultKind {
    Kill,
    Pause,
    Join,
    Partition,
    Delay,
    Late,
    Junk,
    Broker,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junk_has_the_name_by_which_the_checker_excuses_it() {
        assert_eq!(FaultKind::Junk.to_string(), kafkatable_runfolder::faults::JUNK);
    }
}
