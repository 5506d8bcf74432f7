//! Reports of real checks, on logs and histories that the tests make up.

mod browser;
mod comparison;
mod hostile;
mod results;
mod scenario;
mod series;
mod shapes;
