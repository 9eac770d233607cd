// The middle of a convolution by FFT: at each frequency, sums over a group's channels the tiles' spectra times the
// conjugates of the filters'.
//
//     At one frequency:            outputs
//                                 +-------+
//                        channels |conj(w)|
//                                 +-------+
//                    channels
//                   +--------+    +-------+
//             tiles |   x    |    |   y   |     an item holds TILES x OUTPUTS of these
//                   +--------+    +-------+
//
// An item keeps TILES x OUTPUTS sums of WIDTH frequencies in registers, for `run` vectors in turn. Neighbouring items
// take neighbouring frequencies, so every access coalesces. Neighbouring groups take the same frequencies of other
// outputs and tiles, so they find their operands in the cache. There is no local memory.

FUNCTION Complex spectrum_at(const global float* spectra, index_t plane, index_t pitch, index_t k) {
    return separate(LOAD_ALIGNED(f32, INTERLEAVED, spectra + (plane * pitch + 2 * k)));
}

KERNEL fft_products(INPUT(float, x), INPUT(float, w), OUTPUT(float, y), const Sizes s) {
    OPEN(x);
    OPEN(w);
    OPEN(y);
    index_t rest = group_index();
    const index_t first_output = take_digit(&rest, s.output_blocks) * OUTPUTS;
    const index_t first_tile = take_digit(&rest, s.tile_blocks) * TILES, group = take_digit(&rest, s.groups);
    const index_t first = (rest * GROUP_SIZE + local_index()) * s.run * WIDTH;

    // Blocks that pass the end repeat the last tile or output, and do not store it.
    index_t x_planes[TILES], w_planes[OUTPUTS];
    UNROLL for (int t = 0; t < TILES; t++) {
        x_planes[t] = (min(first_tile + t, s.tiles - 1) * s.groups.value + group) * s.channels;
    }
    UNROLL for (int o = 0; o < OUTPUTS; o++) {
        w_planes[o] = (group * s.outputs + min(first_output + o, s.outputs - 1)) * s.channels;
    }

    for (index_t k = first; k < min(first + s.run * WIDTH, s.frequencies); k += WIDTH) {
        Complex sums[TILES][OUTPUTS];
        UNROLL for (int i = 0; i < TILES * OUTPUTS; i++) sums[i / OUTPUTS][i % OUTPUTS] = zero();
        for (index_t channel = 0; channel < s.channels; channel++) {
            Complex filters[OUTPUTS];
            UNROLL for (int o = 0; o < OUTPUTS; o++) filters[o] = spectrum_at(w, w_planes[o] + channel, s.pitch, k);
            UNROLL for (int t = 0; t < TILES; t++) {
                const Complex z = spectrum_at(x, x_planes[t] + channel, s.pitch, k);
                UNROLL for (int o = 0; o < OUTPUTS; o++) {
                    sums[t][o].re = z.re * filters[o].re + (z.im * filters[o].im + sums[t][o].re);
                    sums[t][o].im = z.im * filters[o].re + (sums[t][o].im - z.re * filters[o].im);
                }
            }
        }
        UNROLL for (int i = 0; i < TILES * OUTPUTS; i++) {
            const index_t tile = first_tile + i / OUTPUTS, output = first_output + i % OUTPUTS;
            if (tile >= s.tiles || output >= s.outputs) continue;
            const index_t plane = (tile * s.groups.value + group) * s.outputs + output;
            STORE_ALIGNED(f32, INTERLEAVED, y + (plane * s.pitch + 2 * k), interleave(sums[i / OUTPUTS][i % OUTPUTS]));
        }
    }
}
