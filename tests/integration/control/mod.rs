mod breaker;
mod budget;
mod cancel;
mod hints;
mod hooks;
mod pairs;
mod timing;
