// The gradient of channels-first pooling on a CPU. A work-item owns `run` whole planes, so it can add each output's
// gradient straight into its window, in order and in cache. See window.cl for the geometry. WIDTH is 1.
//
// ACCUMULATE  whether to add into dx, and not clear it first

FUNCTION void add_to(global DATA* dx, real value) { STORE(DATA, 1, dx, LOAD(DATA, 1, dx) + value); }

// The part of output `at`'s window that is within the input.
FUNCTION Span inside(const int axis, int at, const Sizes* s) {
    const Span whole = window(axis, at, s);
    const Span span = {max(whole.first, 0), min(whole.first + whole.count, input_size(axis, s)) - max(whole.first, 0)};
    return span;
}

KERNEL pool_scatter(INPUT(DATA, dy), OUTPUT(DATA, dx), INPUT(INDEX, indices), const Sizes given) {
    OPEN(dy); OPEN(dx); OPEN(indices);
    const Sizes s = known(given);
    const int inputs = input_size(0, &s) * input_size(1, &s) * input_size(2, &s);
    const int outputs = output_size(0, &s) * output_size(1, &s) * output_size(2, &s);
    for (index_t plane = group_index() * s.run; plane < min((group_index() + 1) * s.run, s.rows); plane++) {
        global DATA* into = dx + plane * inputs;
        const global DATA* from = dy + plane * outputs;
#if !ACCUMULATE
        int cleared = 0;
        for (; cleared + 8 <= inputs; cleared += 8) STORE(DATA, 8, into + cleared, (float8)0.0f);
        for (; cleared < inputs; cleared++) into[cleared] = 0;
#endif
#if IS_MAX
        const global INDEX* where = indices + plane * outputs;
        for (int i = 0; i < outputs; i++) {
            if (where[i] >= 0 && where[i] < inputs) add_to(into + where[i], LOAD(DATA, 1, from + i));
        }
#else
        for (int d = 0; d < output_size(0, &s); d++) {
            for (int h = 0; h < output_size(1, &s); h++) {
                for (int w = 0; w < output_size(2, &s); w++) {
                    const Span deep = inside(0, d, &s), high = inside(1, h, &s), wide = inside(2, w, &s);
                    const real count = divisor(0, d, &s) * divisor(1, h, &s) * divisor(2, w, &s);
                    const real share = LOAD(DATA, 1, from) / count;
                    from++;
                    for (int i = 0; i < deep.count; i++) {
                        for (int j = 0; j < high.count; j++) {
                            global DATA* row = into + input_position(deep.first + i, high.first + j, wide.first, &s);
                            ROLLED for (int k = 0; k < wide.count; k++) add_to(row + k, share);
                        }
                    }
                }
            }
        }
#endif
    }
}
