use kafkatable::{Inc, Xid, client::Error, text::Quoted};

use crate::{args::ClientArgs, system};

const REFUSED: u8 = 1;
const UNKNOWN: u8 = 3;

/// Add to a key, exactly once. Exits with 1 if that is refused, and with 3 if the outcome is unknown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable inc apples -2 --replicas localhost:3333,localhost:3334")]
pub struct Args {
    key: String,
    #[arg(allow_negative_numbers = true)]
    amount: i32,
    /// Send it under this xid, as a retry must [default: a fresh one]
    #[arg(long, value_name = "CLIENT:COUNTER")]
    xid: Option<Xid>,
    #[command(flatten)]
    client: ClientArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut client = self.client.client()?;
        self.xid.iter().for_each(|xid| client.resume_at(xid.clone()));
        let xid = client.next_xid().clone();
        let stop = system::stop_on_signal("interrupted")?;
        let result = system::runtime()?.block_on(stop.run_until_cancelled(client.inc(&self.key, self.amount)));
        let (key, amount) = (Quoted(&self.key), self.amount);
        let (code, text) = match result {
            Some(Ok(Inc::Applied { value })) => (0, format!("applied: {key} is {value}")),
            Some(Ok(Inc::Accepted)) => (0, "accepted: this replica does not tell whether it was applied".to_owned()),
            Some(Ok(Inc::BelowZero { value })) => {
                (REFUSED, format!("refused: {key} is {value}, and {amount:+} would take it below zero"))
            }
            Some(Ok(Inc::Overflow { value })) => {
                (REFUSED, format!("refused: {key} is {value}, and {amount:+} would overflow {}", i32::MAX))
            }
            Some(Err(stale @ Error::Stale { .. })) => {
                (REFUSED, format!("refused: {stale}. This call ran nothing, though an earlier one may have"))
            }
            Some(Err(unknown @ Error::Unknown { .. })) => (UNKNOWN, self.advice(&xid, &unknown.to_string())),
            // Nothing was sent now, but under a given xid something may have been before.
            Some(Err(error @ Error::Unreachable { .. })) if self.xid.is_some() => {
                (UNKNOWN, self.advice(&xid, &format!("the outcome is unknown; {error}")))
            }
            Some(Err(error)) => return Err(error.into()),
            None => (UNKNOWN, self.advice(&xid, "the outcome is unknown")),
        };
        system::print(text).map(|()| code)
    }

    fn advice(&self, xid: &Xid, problem: &str) -> String {
        let request = [self.key.clone(), self.amount.to_string()];
        let flags = ["--xid".to_owned(), xid.to_string()].into_iter().chain(self.client.words());
        let words: Vec<_> = match self.key.starts_with('-') {
            true => flags.chain(["--".to_owned()]).chain(request).collect(),
            false => request.into_iter().chain(flags).collect(),
        };
        let command = system::shell_command(["kafkatable", "inc"].into_iter().chain(words.iter().map(String::as_str)));
        format!("{problem}\nA plain repeat could count twice. This retries the same request:\n  {command}")
    }
}
