/* What qrnn.c asks of an instruction set. kernel_body.h is the one implementation. */
#ifndef NM_FILTER_PAPER_KERNELS_H
#define NM_FILTER_PAPER_KERNELS_H

#include "filter/paper/qrnn.h"

/* Positions count from 1. The rows just outside a mask are zero: the convolution's padding. */
enum { NM_QRNN_ROWS = NM_MASK_LIMIT + 2 };

struct nm_qrnn_work {
    const struct nm_qrnn_kernels *kernels;
    size_t length;
    nm_lanes values[NM_QRNN_LAYERS + 1][NM_QRNN_ROWS][NM_QRNN_WAYS]; /* into and out of layers */
    nm_lanes slopes[NM_QRNN_LAYERS][NM_QRNN_ROWS][NM_QRNN_WAYS]; /* of the loss, by the outputs */
    nm_lanes gates[NM_QRNN_LAYERS][NM_QRNN_WAYS][NM_QRNN_ROWS][NM_QRNN_GATES];
    nm_lanes cells[NM_QRNN_LAYERS][NM_QRNN_WAYS][NM_QRNN_ROWS];
    nm_lanes kept[NM_QRNN_ROWS][NM_QRNN_WAYS]; /* dropout's factors */
};

struct nm_qrnn_kernels {
    /* Fills values[layer + 1]. */
    void (*forward)(const struct nm_qrnn *network, size_t layer, struct nm_qrnn_work *work);
    /* Reads slopes[layer], and adds to the gradient and to the slopes of the layer below. */
    void (*backward)(const struct nm_qrnn *network, size_t layer, struct nm_qrnn_weights *gradient,
                     struct nm_qrnn_work *work);
    /* Draws kept. */
    void (*draw_dropout)(struct nm_rng *rng, struct nm_qrnn_work *work);
    /* Multiplies rows by kept. */
    void (*apply_dropout)(nm_lanes (*rows)[NM_QRNN_WAYS], const struct nm_qrnn_work *work);
    void (*adam)(struct nm_qrnn *network, struct nm_qrnn_optimizer *optimizer, float rate);
};

#define NM_ADAM_MEAN_DECAY 0.9F
#define NM_ADAM_SQUARE_DECAY 0.999F

const struct nm_qrnn_kernels *nm_qrnn_portable_kernels(void);

/* NULL on a processor without AVX2. */
const struct nm_qrnn_kernels *nm_qrnn_avx2_kernels(void);

static inline size_t nm_qrnn_input_width(unsigned hidden, size_t layer)
{
    return layer == 0 ? 1 : hidden;
}

#endif
