/* The optimisers, over `count` weights. Their numbers are the two betas, epsilon, the weight decay and the clipping
 * norm. */
enum { CALM_STEPS_TO_GROW = 500, LARGEST_SCALE = 1 << 24 };

/* NORM_PARTS groups. */
KERNEL(gradient_norm) {
    LOCAL_ARRAY float shared[GROUP_ITEMS];
    const float unscale = 1 / control->loss_scale;
    float squares = 0;
    for (word i = CELL; i < a.count; i += NORM_PARTS * GROUP_ITEMS)
        squares += (FLOATS(1)[i] * unscale) * (FLOATS(1)[i] * unscale);
    squares = group_sum(shared, squares);
    if (ITEM == 0)
        FLOATS(0)[GROUP] = squares;
}

/* Decides how far the gradients are clipped; and with a scaled loss, whether the step is taken, and the next scale. */
KERNEL(judge_step) {
    if (CELL > 0)
        return;
    float squares = 0;
    for (word i = 0; i < NORM_PARTS; i++)
        squares += FLOATS(4)[i];
    const float clipped = a.numbers[4] / (SQRT(squares) + 1e-6F);
    control->gradient_factor = (a.numbers[4] > 0 && clipped < 1 ? clipped : 1) / control->loss_scale;
    if (!(a.flags & FLAG_SCALED))
        return;
    const bool overflowed = !is_finite(squares), grows = !overflowed && control->calm_steps + 1 == CALM_STEPS_TO_GROW;
    control->skipped_steps += overflowed ? 1 : 0;
    control->skipped_in_a_row = overflowed ? control->skipped_in_a_row + 1 : 0;
    control->calm_steps = overflowed || grows ? 0 : control->calm_steps + 1;
    if (overflowed && control->loss_scale > 1.0F / LARGEST_SCALE)
        control->loss_scale /= 2;
    if (grows && control->loss_scale < LARGEST_SCALE)
        control->loss_scale *= 2;
}

KERNEL(update) {
    const word i = CELL;
    if (i >= a.count || (a.flags & FLAG_SCALED && control->skipped_in_a_row > 0))
        return;
    const float rate = control->learning_rate, first_beta = a.numbers[0], second_beta = a.numbers[1],
                epsilon = a.numbers[2];
    const bool shrinks = a.kind == OPTIMISER_ADAMW || a.kind == OPTIMISER_LION;
    float weight = FLOATS(0)[i], g = FLOATS(1)[i] * (a.flags & FLAG_JUDGED ? control->gradient_factor : 1);
    if (a.kind == OPTIMISER_NONE) {
        FLOATS(1)[i] = g;
        return;
    }
    g += shrinks ? 0 : a.numbers[3] * weight;
    weight *= shrinks ? 1 - rate * a.numbers[3] : 1;
    float first = FLOATS(2)[i];
    if (a.kind == OPTIMISER_SGD) {
        first = first_beta * first + g;
        weight -= rate * first;
    } else if (a.kind == OPTIMISER_RMSPROP) {
        first = second_beta * first + (1 - second_beta) * g * g;
        weight -= rate * g / (SQRT(first) + epsilon);
    } else if (a.kind == OPTIMISER_LION) {
        const float blend = first_beta * first + (1 - first_beta) * g;
        weight -= blend > 0 ? rate : blend < 0 ? -rate : blend;
        first = second_beta * first + (1 - second_beta) * g;
    } else {
        const float second = FLOATS(3)[i] = second_beta * FLOATS(3)[i] + (1 - second_beta) * g * g;
        first += (1 - first_beta) * (g - first);
        weight -= rate * control->inverse_corrections[0] * first /
                  (SQRT(second) * SQRT(control->inverse_corrections[1]) + epsilon);
    }
    FLOATS(0)[i] = weight;
    FLOATS(2)[i] = first;
}
