mod conv;
mod gemm;
mod planning;
