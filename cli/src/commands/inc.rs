use kafkatable::{Inc, Method, text::Quoted};

use crate::{
    exit::REFUSED,
    write::{Asked, WriteArgs},
};

/// Add to a counter, exactly once. Exits with 1 if that is refused, and with 3 if the outcome is unknown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable inc apples -2 --replicas localhost:3333,localhost:3334")]
pub struct Args {
    key: String,
    #[arg(allow_negative_numbers = true)]
    amount: i32,
    #[command(flatten)]
    write: WriteArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let (key, amount) = (Quoted(&self.key), self.amount);
        let asked = Asked { method: Method::Inc, arguments: &[&self.key, &amount.to_string()], flags: &[] };
        self.write.run(&asked, async |client| {
            Ok(match client.inc(&self.key, amount).await? {
                Inc::Applied { value } => (0, format!("applied: {key} is {value}")),
                Inc::Accepted => (0, "accepted: this replica does not tell whether it was applied".to_owned()),
                Inc::BelowZero { value } => {
                    (REFUSED, format!("refused: {key} is {value}, and {amount:+} would take it below zero"))
                }
                Inc::Overflow { value } => {
                    (REFUSED, format!("refused: {key} is {value}, and {amount:+} would overflow {}", i32::MAX))
                }
            })
        })
    }
}
