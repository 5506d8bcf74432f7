mod command;
mod found;
mod seeds;
