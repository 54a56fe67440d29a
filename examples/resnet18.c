/* Classifies a photograph with ResNet-18. A failure passes through every later call, so only the
 * last result is checked. */
#include <stdio.h>

#include <stridewise.h>

static const char usage[] =
    "usage: resnet18 WEIGHTS PHOTOGRAPH [LOGITS]\n"
    "Prints the five likeliest ImageNet classes of a photograph.\n"
    "  WEIGHTS     model.safetensors of timm/resnet18.a1_in1k, or a file with the same names\n"
    "  PHOTOGRAPH  a .npy file of uint8 with shape (H, W, 3)\n"
    "  LOGITS      a .npy file to save all the logits in\n";

enum {
    SHORT_SIDE = 235,
    CROP = 224
};

static sw_tensor *parameter(sw_file *weights, const char *block, const char *layer,
                            const char *part) {
    char name[128];
    snprintf(name, sizeof name, "%s%s.%s", block, layer, part);
    return sw_file_load(weights, name);
}

/* The convolution called `conv` in `block`, and then its batch norm, called `norm`. */
static sw_tensor *conv_and_norm(sw_file *weights, const char *block, const char *conv,
                                const char *norm, const sw_tensor *x, int64_t stride) {
    SW_AUTO sw_tensor *filters = parameter(weights, block, conv, "weight");
    int64_t padding = sw_dim(filters) == 4 ? sw_shape(filters).values[3] / 2 : 0;
    SW_AUTO sw_tensor *y =
        sw_conv2d(x, filters, NULL, SW_DIMS(stride), SW_DIMS(padding), SW_NO_DIMS, 1);
    SW_AUTO sw_tensor *mean = parameter(weights, block, norm, "running_mean");
    SW_AUTO sw_tensor *variance = parameter(weights, block, norm, "running_var");
    SW_AUTO sw_tensor *scale = parameter(weights, block, norm, "weight");
    SW_AUTO sw_tensor *shift = parameter(weights, block, norm, "bias");
    return sw_batch_norm(y, mean, variance, scale, shift, 1e-5);
}

static sw_tensor *residual_block(sw_file *weights, const char *block, const sw_tensor *x,
                                 int64_t stride) {
    SW_AUTO sw_tensor *first = conv_and_norm(weights, block, "conv1", "bn1", x, stride);
    SW_AUTO sw_tensor *active = sw_unary(SW_RELU, first);
    SW_AUTO sw_tensor *second = conv_and_norm(weights, block, "conv2", "bn2", active, 1);
    SW_AUTO sw_tensor *shortcut =
        stride > 1 ? conv_and_norm(weights, block, "downsample.0", "downsample.1", x, stride)
                   : sw_retain(x);
    SW_AUTO sw_tensor *sum = sw_binary(SW_ADD, second, shortcut);
    return sw_unary(SW_RELU, sum);
}

static sw_tensor *resnet18(sw_file *weights, const sw_tensor *images) {
    SW_AUTO sw_tensor *stem = conv_and_norm(weights, "", "conv1", "bn1", images, 2);
    SW_AUTO sw_tensor *active = sw_unary(SW_RELU, stem);
    SW_AUTO sw_tensor *x =
        sw_max_pool2d(active, SW_DIMS(3), SW_DIMS(2), SW_DIMS(1), SW_NO_DIMS, false);
    for (int stage = 1; stage <= 4; stage++)
        for (int index = 0; index < 2; index++) {
            char block[32];
            snprintf(block, sizeof block, "layer%d.%d.", stage, index);
            sw_tensor *next = residual_block(weights, block, x, stage > 1 && index == 0 ? 2 : 1);
            sw_release(x);
            x = next;
        }
    SW_AUTO sw_tensor *pooled = sw_adaptive_avg_pool2d(x, SW_DIMS(1));
    SW_AUTO sw_tensor *features = sw_flatten(pooled, 0, -1);
    SW_AUTO sw_tensor *weight = parameter(weights, "", "fc", "weight");
    SW_AUTO sw_tensor *bias = parameter(weights, "", "fc", "bias");
    return sw_linear(features, weight, bias);
}

static sw_tensor *per_colour(double red, double green, double blue) {
    sw_scalar values[] = {sw_scalar_float(red), sw_scalar_float(green), sw_scalar_float(blue)};
    return sw_from_scalars(values, SW_DIMS(3, 1, 1), SW_FLOAT32, SW_CPU);
}

/* From (H, W, 3) bytes to a batch of one: resized, cropped at its centre and normalised. */
static sw_tensor *prepare(const sw_tensor *photograph) {
    SW_AUTO sw_tensor *planes = sw_permute(photograph, SW_DIMS(2, 0, 1));
    SW_AUTO sw_tensor *batch = sw_unsqueeze(planes, 0);
    SW_AUTO sw_tensor *floats = sw_to(batch, SW_FLOAT32, SW_PRESERVE_FORMAT);
    int64_t height = SHORT_SIDE, width = SHORT_SIDE;
    if (sw_numel(floats) > 0) {
        const int64_t *sides = sw_shape(floats).values + 2;
        int64_t shorter = sides[0] < sides[1] ? sides[0] : sides[1];
        height = sides[0] * SHORT_SIDE / shorter;
        width = sides[1] * SHORT_SIDE / shorter;
    }
    SW_AUTO sw_tensor *resized =
        sw_interpolate(floats, SW_DIMS(height, width), SW_INTERPOLATE_BICUBIC, false, true);
    SW_AUTO sw_tensor *rows = sw_narrow(resized, 2, (height - CROP) / 2, CROP);
    SW_AUTO sw_tensor *crop = sw_narrow(rows, 3, (width - CROP) / 2, CROP);
    SW_AUTO sw_tensor *fractions = sw_apply(SW_DIV, SW_OPERANDS(SW_TENSOR(crop), SW_INT(255)));
    SW_AUTO sw_tensor *mean = per_colour(0.485, 0.456, 0.406);
    SW_AUTO sw_tensor *deviation = per_colour(0.229, 0.224, 0.225);
    SW_AUTO sw_tensor *centred = sw_binary(SW_SUB, fractions, mean);
    return sw_binary(SW_DIV, centred, deviation);
}

static sw_error *print_likeliest(const sw_tensor *logits) {
    sw_pair best = sw_topk(logits, 5, 0, true);
    SW_AUTO sw_tensor *values = best.values;
    SW_AUTO sw_tensor *classes = best.indices;
    if (sw_failed(values))
        return sw_error_retain(sw_tensor_error(values));
    for (int i = 0; i < 5; i++)
        printf("class %3d  logit %.3f\n", (int)((const int64_t *)sw_data_ptr(classes))[i],
               ((const float *)sw_data_ptr(values))[i]);
    return NULL;
}

static sw_error *classify(sw_file *weights, const char *photograph_path, const char *logits_path) {
    SW_AUTO sw_tensor *photograph = sw_load(photograph_path);
    SW_AUTO sw_tensor *images = prepare(photograph);
    SW_AUTO sw_tensor *logits = resnet18(weights, images);
    sw_error *error = print_likeliest(logits);
    return error || !logits_path ? error : sw_save(logits, logits_path);
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        fputs(usage, argc == 1 ? stdout : stderr);
        return argc == 1 ? 0 : 2;
    }
    sw_file *weights;
    sw_error *error = sw_file_open(argv[1], SW_LOAD_MAP, &weights);
    if (!error)
        error = classify(weights, argv[2], argv[3]);
    if (error)
        fputs(sw_error_message(error), stderr);
    int status = error != NULL;
    sw_error_release(error);
    sw_file_release(weights);
    return status;
}
