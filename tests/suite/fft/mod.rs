//! Fourier transforms and complex arithmetic.

mod accuracy;
mod api;
mod planning;
mod routes;
