/* timm's config.json: which network its weights are for, and how images are prepared for it. */
#ifndef SNUG_NETS_BACKBONE_CONFIG_H
#define SNUG_NETS_BACKBONE_CONFIG_H

#include "base/json.h"
#include "table/image/framing.h"
#include "table/image/info.h"

typedef struct backbone_input {
    size_t side;
    image_framing framing;
    double means[IMAGE_CHANNELS], scales[IMAGE_CHANNELS]; /* where white is 1 */
    bool configured;                                      /* false if these are only ImageNet's usual ones */
} backbone_input;

/* ImageNet's usual preparation: bilinear to 256 pixels, and the middle 224. */
extern const backbone_input imagenet_input;

/* Gives the depth of the ResNet that the text names, or 0 if it names nothing, and refuses any other network. What it
 * leaves out of `input` is ImageNet's. `name` stands for the text in messages. */
bool backbone_config_read(context *ctx, const char *name, slice text, size_t *depth, backbone_input *input);
/* Appends the text that reads back as these. */
bool backbone_config_write(buffer *out, size_t depth, const backbone_input *input);

#endif
