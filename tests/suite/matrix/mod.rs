mod conv;
mod gemm;
mod gpu_conv;
mod planning;
mod thin;
