/* A convolution is a product of the image's patches and the filter. snug's own kernel reads the patches from the image.
 * For cuBLAS they are first unfolded into the scratch, unless they are the image itself. */
#include "device/gpu/launchers.h"
#include "device/gpu/products.h"

typedef struct patch_shape {
    size_t count, width; /* for each row */
    bool is_image;
} patch_shape;

static patch_shape patches_of(const op *of) {
    const sliding_window window = of->window;
    const size_t side = slid_side(of->side, window);
    return (patch_shape){side * side, window.size * window.size * of->in_width,
                         window.size == 1 && window.stride == 1 && window.padding == 0};
}

size_t convolution_scratch(const op *of, gpu_traits traits) {
    const patch_shape patches = patches_of(of);
    const bool unfolds = traits.may_have_blas && !patches.is_image;
    const size_t unfolded =
        unfolds ? scratch_floats_for(patches.count * whole_packs(patches.width), traits.storage) : 0;
    const size_t width = unfolds ? whole_packs(patches.width) : patches.width;
    const size_t for_each = of->kind == OP_CONVOLUTION_BACKWARD_WEIGHTS
                                ? weight_product_floats(width, of->width, traits)
                                : padding_floats(width, of->width, traits);
    return unfolded + patches.count * size_max(for_each, width > patches.width);
}

/* Over the patches, or their gradient. */
static gpu_product product_of(const gpu_call *call, const op *of, gpu_matrix patches) {
    const tensor *t = of->tensors;
    const size_t pixels = call->rows * patches_of(of).count, in = patches_of(of).width, out = of->width;
    if (of->kind == OP_CONVOLUTION_BACKWARD_WEIGHTS) {
        patches.transposed = true;
        return (gpu_product){.c = {view_of(call, t[0]), out},
                             .x = patches,
                             .y = {view_of(call, t[1]), out},
                             .rows = in,
                             .columns = out,
                             .depth = pixels,
                             .adds = !call->fresh};
    }
    const gpu_view filter = weights_for(call, t[2], t[1].storage);
    if (of->kind == OP_CONVOLUTION)
        return (gpu_product){.c = {view_of(call, t[0]), out},
                             .x = patches,
                             .y = {filter, out},
                             .rows = pixels,
                             .columns = out,
                             .depth = in};
    return (gpu_product){.c = patches,
                         .x = {view_of(call, t[1]), out},
                         .y = {filter, out, .transposed = true},
                         .rows = pixels,
                         .columns = in,
                         .depth = out};
}

/* x, or going back to the input, dx. */
static gpu_view image_of(const gpu_call *call, const op *of) {
    return view_of(call, of->tensors[of->kind == OP_CONVOLUTION                  ? 1
                                     : of->kind == OP_CONVOLUTION_BACKWARD_INPUT ? 0
                                                                                 : 2]);
}

static bool launch_implicit(const gpu_call *call, const op *of, kernel_launch *launch) {
    gpu_product product = product_of(call, of, (gpu_matrix){image_of(call, of), of->in_width});
    if (of->kind != OP_CONVOLUTION_BACKWARD_INPUT)
        return launch_own_product(call->on, &product, scratch_of(call, of), launch,
                                  of->kind == OP_CONVOLUTION ? KERNEL_convolution_forward
                                                             : KERNEL_convolution_backward_weights);
    product.rows = lines_of(of, call->rows);
    product.columns = of->in_width;
    product.depth = of->window.size * of->window.size * of->width;
    launch->arguments.channels = (word)of->width;
    return launch_own_product(call->on, &product, scratch_of(call, of), launch, KERNEL_convolution_backward_input);
}

static bool launch_unfolded(const gpu_call *call, const op *of, kernel_launch *launch) {
    const gpu_view image = image_of(call, of);
    const size_t pitch = whole_packs(patches_of(of).width), cells = call->rows * patches_of(of).count * pitch;
    const bool folds = of->kind == OP_CONVOLUTION_BACKWARD_INPUT;
    gpu_scratch scratch = scratch_of(call, of);
    const gpu_matrix patches = {.cells = scratch_take(&scratch, cells, image.storage), .pitch = pitch, .padded = true};
    const gpu_product product = product_of(call, of, patches);
    launch->arguments.width = (word)pitch;
    bind_view(launch, folds ? 0 : 1, image);
    bind_view(launch, folds ? 1 : 0, patches.cells);
    if (folds) {
        TRY(launch_product(call->on, &product, (gpu_scratch){0}));
        launch->group_work = of->window.size * of->window.size * GROUP_ITEMS * PACK * WORK_A_CELL;
        return launch_packs(call->on, launch, KERNEL_fold, lines_of(of, call->rows) * of->in_width, of->in_width);
    }
    TRY(launch_cells(call->on, launch, packed_kernel(KERNEL_unfold, of->in_width), cells / PACK));
    return launch_product(call->on, &product, scratch);
}

bool launch_convolution(const gpu_call *call, const op *of, kernel_launch *launch) {
    launch->arguments.channels = (word)of->in_width;
    const storage_kind storage = image_of(call, of).storage;
    /* Constants have no 16-bit copy, and cuBLAS takes one type. */
    const bool mixes_types = storage != STORE_FP32 && of->tensors[2].slot == SLOT_CONSTANTS;
    if (!patches_of(of).is_image)
        return suits_blas(call->on, storage) && !mixes_types ? launch_unfolded(call, of, launch)
                                                             : launch_implicit(call, of, launch);
    const gpu_product product = product_of(call, of, (gpu_matrix){image_of(call, of), of->in_width});
    return launch_product(call->on, &product, scratch_of(call, of));
}
