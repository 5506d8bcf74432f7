use std::path::PathBuf;

use kafkatable_broker::Broker;

use crate::system;

/// Run the embedded Kafka broker on loopback: for trying things out and for tests, not for production
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable broker --data ./data")]
pub struct Args {
    /// 0 takes a free port
    #[arg(long, default_value = "9092")]
    port: u16,
    /// Where the topics are kept, in Kafka's segment format
    #[arg(long, value_name = "DIR", default_value = "kafkatable-data")]
    data: PathBuf,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let stop = system::stop_on_signal("stopping")?;
        system::runtime()?.block_on(async {
            let broker = Broker::bind(self.port, &self.data).await?;
            tracing::info!("listening on {} with the data in {}", broker.address(), self.data.display());
            stop.run_until_cancelled(broker.serve()).await;
            Ok(0)
        })
    }
}
