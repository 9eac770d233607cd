mod conv;
mod gemm;
