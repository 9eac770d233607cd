mod conv;
mod fixtures;
mod gemm;
mod planning;
