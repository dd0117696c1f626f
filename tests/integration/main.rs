mod shapes;
mod support;
