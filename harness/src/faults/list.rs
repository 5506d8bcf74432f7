//! The faults that a run asks for, and those of them that its set-up allows.

use std::{collections::BTreeSet, fmt, str::FromStr};

use kafkatable_kafka::Settings;
use kafkatable_runfolder::LeftOut;
use strum::{VariantArray, VariantNames};

use super::FaultKind::{self, Broker, Delay, Partition};
use crate::Error;

/// Written like `kill,pause`, `all` or `all,-junk`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FaultList {
    kinds: BTreeSet<FaultKind>,
    /// Those that were asked for by name, and not just as part of `all`.
    named: BTreeSet<FaultKind>,
}

impl FromStr for FaultList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut list = Self::default();
        let mut removed = Vec::new();
        for word in text.to_lowercase().split(',').map(str::trim).filter(|&word| !["", "none"].contains(&word)) {
            match word.strip_prefix('-').unwrap_or(word).parse() {
                Ok(kind) if word.starts_with('-') => removed.push(kind),
                Ok(kind) => _ = list.named.insert(kind),
                Err(_) if word == "all" => list.kinds.extend(<FaultKind as VariantArray>::VARIANTS),
                Err(_) => {
                    let names = <FaultKind as VariantNames>::VARIANTS.join(", ");
                    return Err(format!("{word:?} is no fault; there are all, {names}"));
                }
            }
        }
        list.kinds.extend(&list.named);
        list.kinds.retain(|kind| !removed.contains(kind));
        if list.kinds.is_empty() && !removed.is_empty() {
            return Err("no fault is left; write all,-junk for all but junk".to_owned());
        }
        Ok(list)
    }
}

impl fmt::Display for FaultList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kinds.iter().map(FaultKind::to_string).collect::<Vec<_>>().join(","))
    }
}

impl FaultList {
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// The faults to inject, and those that `all` has to leave out. One that was named and is impossible is an error.
    /// Without `kafka` the broker is the embedded one.
    pub fn possible(&self, kafka: Option<&Settings>) -> Result<(Vec<FaultKind>, Vec<LeftOut>), Error> {
        let (mut possible, mut left_out) = (Vec::new(), Vec::new());
        for &fault in &self.kinds {
            let obstacle = kafka.and_then(|kafka| match fault {
                Broker => Some("only the embedded broker can be killed, and this run uses --kafka"),
                Partition | Delay if kafka.uses_tls() => Some("a proxy cannot redirect Kafka's addresses inside TLS"),
                _ => None,
            });
            match obstacle {
                Some(reason) if self.named.contains(&fault) => return Err(Error::Fault { fault, reason }),
                Some(reason) => left_out.push(LeftOut { fault: fault.to_string(), reason: reason.to_owned() }),
                None => possible.push(fault),
            }
        }
        Ok((possible, left_out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_adds_and_removes_by_name() {
        let parsed = |text: &str| text.parse::<FaultList>().map(|list| list.to_string());
        assert_eq!(parsed("-Junk, all,-late").unwrap(), "kill,pause,join,partition,delay,broker");
        assert!(parsed("kill,fire").unwrap_err().contains("\"fire\""));
        assert!(parsed("-junk").is_err());
    }
}
