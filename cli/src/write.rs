//! What `inc`, `set` and `remove` share: one try under one xid, and the way out when its outcome is unknown.

use kafkatable::{Client, Method, Xid, client::Error};
use kafkatable_report::escape;

use crate::{
    args::ClientArgs,
    exit::{REFUSED, UNKNOWN},
    system,
};

#[derive(clap::Args)]
pub struct WriteArgs {
    /// Send it under this xid, as a retry must [default: a fresh one]
    #[arg(long, value_name = "CLIENT:COUNTER")]
    xid: Option<Xid>,
    #[command(flatten)]
    client: ClientArgs,
}

/// A command as it was given, for the advice that repeats it.
pub struct Asked<'a> {
    pub method: Method,
    pub arguments: &'a [&'a str],
    pub flags: &'a [&'a str],
}

impl WriteArgs {
    /// `write` gives the exit code and the text for an answer. Returns the exit code.
    pub fn run(
        &self,
        asked: &Asked<'_>,
        write: impl AsyncFnOnce(&mut Client) -> Result<(u8, String), Error>,
    ) -> anyhow::Result<u8> {
        let mut client = self.client.client()?;
        self.xid.iter().for_each(|xid| client.resume_at(xid.clone()));
        let xid = client.next_xid().clone();
        let stop = system::stop_on_signal("interrupted")?;
        let unknown = |problem: &str| (UNKNOWN, format!("{problem}\n{}", self.advice(asked, &xid)));
        let (code, text) = match system::runtime()?.block_on(stop.run_until_cancelled(write(&mut client))) {
            Some(Ok(answered)) => answered,
            Some(Err(stale @ Error::Stale { .. })) => {
                (REFUSED, format!("refused: {stale}. This call ran nothing, though an earlier one may have"))
            }
            Some(Err(error @ Error::Unknown { .. })) => unknown(&error.to_string()),
            // Nothing was sent now, but under a given xid something may have been before.
            Some(Err(error @ (Error::Unreachable { .. } | Error::ShardDown { .. }))) if self.xid.is_some() => {
                unknown(&format!("the outcome is unknown; {error}"))
            }
            Some(Err(error)) => return Err(error.into()),
            None => unknown("the outcome is unknown"),
        };
        system::print(text).map(|()| code)
    }

    fn advice(&self, asked: &Asked<'_>, xid: &Xid) -> String {
        let own: Vec<_> = ["--xid".to_owned(), xid.to_string()].into_iter().chain(self.client.words()).collect();
        let flags: Vec<_> = asked.flags.iter().copied().chain(own.iter().map(String::as_str)).collect();
        // Only the amount of an inc may start with a hyphen and still not be taken for a flag.
        let texts = &asked.arguments[..if asked.method == Method::Inc { 1 } else { asked.arguments.len() }];
        let words = match texts.iter().any(|text| text.starts_with('-')) {
            true => [&flags, &["--"][..], asked.arguments].concat(),
            false => [asked.arguments, &flags].concat(),
        };
        let command = escape::command(["kafkatable", asked.method.name()].into_iter().chain(words));
        let risk = if asked.method == Method::Inc { "count twice" } else { "run twice, and undo a write in between" };
        format!("A plain repeat could {risk}. This retries the same request:\n  {command}")
    }
}
