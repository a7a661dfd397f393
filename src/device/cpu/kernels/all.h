/* Defines KERNEL_SET, for the VECTOR_FLOATS and TILE_ROWS of the file that includes it. */
#include "device/cpu/kernels/activations.h"
#include "device/cpu/kernels/attention.h"
#include "device/cpu/kernels/convolution.h"
#include "device/cpu/kernels/fused_convolution.h"
#include "device/cpu/kernels/group_norm.h"
#include "device/cpu/kernels/inputs.h"
#include "device/cpu/kernels/linear.h"
#include "device/cpu/kernels/loss.h"
#include "device/cpu/kernels/lstm.h"
#include "device/cpu/kernels/periodic.h"
#include "device/cpu/kernels/pooling.h"
#include "device/cpu/kernels/rowwise.h"
#include "device/cpu/kernels/update.h"

const kernel_set KERNEL_SET = {.of = {
                                   [OP_NUMBERS] = gather_numbers,
                                   [OP_EMBED] = embed,
                                   [OP_EMBED_BACKWARD] = embed_backward,
                                   [OP_LINEAR] = linear,
                                   [OP_LINEAR_BACKWARD_INPUT] = linear_backward_input,
                                   [OP_LINEAR_BACKWARD_WEIGHTS] = linear_backward_weights,
                                   [OP_NORM] = norm,
                                   [OP_NORM_BACKWARD_INPUT] = norm_backward_input,
                                   [OP_NORM_BACKWARD_WEIGHTS] = norm_backward_weights,
                                   [OP_RELU_BACKWARD] = relu_backward,
                                   [OP_ACTIVATION] = activation,
                                   [OP_ACTIVATION_BACKWARD] = activation_backward,
                                   [OP_AFFINE] = affine,
                                   [OP_AFFINE_BACKWARD_WEIGHTS] = affine_backward_weights,
                                   [OP_DROPOUT] = dropout,
                                   [OP_ADD] = add,
                                   [OP_COPY] = copy_columns,
                                   [OP_PERIODIC] = periodic,
                                   [OP_PERIODIC_BACKWARD] = periodic_backward,
                                   [OP_SAMPLES] = take_samples,
                                   [OP_MEAN] = mean_positions,
                                   [OP_MEAN_BACKWARD] = mean_backward,
                                   [OP_LSTM] = lstm,
                                   [OP_LSTM_BACKWARD] = lstm_backward,
                                   [OP_ATTENTION] = attention,
                                   [OP_ATTENTION_BACKWARD] = attention_backward,
                                   [OP_CONVOLUTION] = convolution,
                                   [OP_CONVOLUTION_BACKWARD_INPUT] = convolution_backward_input,
                                   [OP_CONVOLUTION_BACKWARD_WEIGHTS] = convolution_backward_weights,
                                   [OP_FUSED_CONVOLUTION] = fused_convolution,
                                   [OP_GROUP_NORM] = group_norm,
                                   [OP_GROUP_NORM_BACKWARD_INPUT] = group_norm_backward_input,
                                   [OP_GROUP_NORM_BACKWARD_WEIGHTS] = group_norm_backward_weights,
                                   [OP_MAX_POOL] = max_pool,
                                   [OP_MAX_POOL_BACKWARD] = max_pool_backward,
                                   [OP_AVERAGE_POOL] = average_pool,
                                   [OP_AVERAGE_POOL_BACKWARD] = average_pool_backward,
                                   [OP_LOSS] = loss,
                                   [OP_PREDICT] = predict,
                                   [OP_TOTAL_LOSS] = total_loss,
                                   [OP_GRADIENT_NORM] = gradient_norm,
                                   [OP_UPDATE] = update,
                                   [OP_HOST_UPDATE] = host_update,
                               }};
