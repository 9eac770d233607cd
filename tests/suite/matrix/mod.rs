mod conv;
mod gemm;
mod gpu_conv;
mod mixed;
mod planning;
mod thin;
mod tiny;
