#include "explain/kinds.h"

#include "base/checked.h"

static const swi_kind kinds[] = {
    [SW_BAD_ARGUMENT] = {.name = "bad-argument",
                         .title = "A call was given a tensor or an argument that it does not take.",
                         .description =
                             "This covers the failures that involve a tensor and have no kind of "
                             "their own, such as a loss that has been cut from its graph.",
                         .severity = SW_SEVERITY_ERROR},
    [SW_VIEW_NEEDS_COPY] =
        {.name = "view-needs-copy",
         .title = "The strides do not allow this view.",
         .description = "An earlier call reordered or sliced the tensor, so the dims to merge "
                        "no longer lie one after the other in memory. reshape copies where "
                        "view refuses.",
         .severity = SW_SEVERITY_ERROR,
         .is_about_memory = true},
    [SW_ELEMENT_COUNT] = {.name = "element-count",
                          .title = "The new shape holds another number of elements.",
                          .description =
                              "Either the sizes in the call are out of date, or an earlier call "
                              "changed a size. Sizes that are taken from the tensor, or -1, stay "
                              "right.",
                          .severity = SW_SEVERITY_ERROR},
    [SW_BROADCAST_MISMATCH] =
        {.name = "broadcast-mismatch",
         .title = "A shape does not broadcast to another.",
         .description = "Shapes are lined up from the right, and each pair of sizes must be "
                        "equal or include a 1. Often a dim of size 1 is missing, or two dims "
                        "are in the wrong order.",
         .severity = SW_SEVERITY_ERROR},
    [SW_SIZE_MISMATCH] = {.name = "size-mismatch",
                          .title = "Sizes or ranks that must agree do not.",
                          .description =
                              "The two sides meet in a layer, a loss, a product, a join, a "
                              "checkpoint or the program's own check. Either may be the wrong one, "
                              "so the finding says where each came from.",
                          .severity = SW_SEVERITY_ERROR},
    [SW_ALIASED_WRITE] =
        {.name = "aliased-write",
         .title = "The elements of the destination share memory.",
         .description = "An expanded tensor keeps many elements in one place, so a write to "
                        "one changes the others. Write to a copy, as made by repeat or clone.",
         .severity = SW_SEVERITY_ERROR,
         .is_about_memory = true},
    [SW_NEGATIVE_STRIDE] = {.name = "negative-stride",
                            .title = "A stride is negative where that is not allowed.",
                            .description =
                                "PyTorch cannot take a reversed NumPy array. Copy the array first.",
                            .severity = SW_SEVERITY_ERROR,
                            .is_about_memory = true},
    [SW_NOT_RESIZABLE] = {.name = "not-resizable",
                          .title = "A storage that cannot grow would have to.",
                          .description =
                              "The storage is pinned, or belongs to another library. Make a new "
                              "tensor of the larger size.",
                          .severity = SW_SEVERITY_ERROR,
                          .is_about_memory = true},
    [SW_OUT_OF_MEMORY] = {.name = "out-of-memory",
                          .title = "An allocation failed, or would exceed the limit.",
                          .description =
                              "The finding names the broadcast or the size behind the request, and "
                              "the lines that hold the most memory.",
                          .severity = SW_SEVERITY_ERROR},
    [SW_BAD_FILE] = {.name = "bad-file",
                     .title = "A file cannot be read or written.",
                     .description =
                         "It may be missing or cut short, or be in another format than its "
                         "reader expects.",
                     .severity = SW_SEVERITY_ERROR},
    [SW_UNEVEN_BATCH] = {.name = "uneven-batch",
                         .title = "The samples of a batch differ in shape.",
                         .description =
                             "A loader stacks its samples, so they need one shape. Crop, resize or "
                             "pad them, in the dataset or in a collate function.",
                         .severity = SW_SEVERITY_ERROR},
    [SW_HIDDEN_COPY] = {.name = "hidden-copy",
                        .title = "A hidden copy was made where copies are forbidden.",
                        .description =
                            "Calls such as reshape and contiguous copy only when the layout makes "
                            "them. The cause is the call that gave the tensor that layout.",
                        .severity = SW_SEVERITY_ERROR,
                        .is_about_memory = true},
    [SW_SCRAMBLED_AXES] =
        {.name = "scrambled-axes",
         .title = "A reshape was meant to move axes, and mixes their elements.",
         .description = "A view or a reshape rereads the elements in their old order. Only a "
                        "permute or a transpose moves an axis.",
         .severity = SW_SEVERITY_WARNING},
    [SW_SUSPECT_BROADCAST] =
        {.name = "suspect-broadcast",
         .title = "Two shapes broadcast by accident.",
         .description = "A column of shape (N, 1) against a row of shape (N,) gives all N x N "
                        "pairs, where N were meant. Drop or add the dim of size 1.",
         .severity = SW_SEVERITY_WARNING},
    [SW_LOST_WRITE] = {.name = "lost-write",
                       .title = "A write went to a copy, and never reached the original.",
                       .description =
                           "reshape, contiguous, to and indexing with a mask may copy. Assign to "
                           "the original instead.",
                       .severity = SW_SEVERITY_WARNING,
                       .is_about_memory = true},
    [SW_RESIZE_REINTERPRETS] =
        {.name = "resize-reinterprets",
         .title = "A resize rereads the storage, and does not crop.",
         .description = "resize_ ignores the old shape and strides, and takes the first "
                        "elements of the storage. Slice to crop.",
         .severity = SW_SEVERITY_WARNING,
         .is_about_memory = true},
    [SW_PINNED_STORAGE] = {.name = "pinned-storage",
                           .title = "A small view keeps a large storage alive.",
                           .description =
                               "The whole storage is kept, or saved, for as long as any view of it "
                               "is. Clone the view.",
                           .severity = SW_SEVERITY_WARNING,
                           .is_about_memory = true},
    [SW_NEEDLESS_COPY] = {.name = "needless-copy",
                          .title = "A copy was not needed.",
                          .description =
                              "The next call copies again, or would have worked without the copy.",
                          .severity = SW_SEVERITY_NOTE,
                          .is_about_memory = true},
    [SW_STORAGE_MOVED] = {.name = "storage-moved",
                          .title = "A resize moved a storage.",
                          .description =
                              "Pointers into the storage are no longer valid. Allocate the full "
                              "size at the start.",
                          .severity = SW_SEVERITY_NOTE,
                          .is_about_memory = true},
    [SW_MODIFIED_IN_PLACE] =
        {.name = "modified-in-place",
         .title = "A value that the backward pass needs was overwritten.",
         .description = "An in-place call or an optimiser's step changed a tensor after "
                        "autograd had saved it. Make a new tensor, or finish the backward "
                        "pass first.",
         .severity = SW_SEVERITY_ERROR},
    [SW_GRAPH_REUSED] = {.name = "graph-reused",
                         .title = "A backward pass reached a graph that an earlier one had freed.",
                         .description =
                             "A tensor carried its graph over from one step to the next. Detach "
                             "it, or compute it again in each step.",
                         .severity = SW_SEVERITY_ERROR},
    [SW_DTYPE_MISMATCH] = {.name = "dtype-mismatch",
                           .title = "An operand has a dtype that the call does not take.",
                           .description =
                               "The cause is where that dtype began, even if it then spread by "
                               "promotion. Convert the tensor there.",
                           .severity = SW_SEVERITY_ERROR},
    [SW_DEVICE_MISMATCH] = {.name = "device-mismatch",
                            .title = "An operand is on the wrong device.",
                            .description =
                                "Make a new tensor on the device of those that it will meet. Only "
                                "registered parameters, buffers and modules move with their model.",
                            .severity = SW_SEVERITY_ERROR},
    [SW_INDEX_OUT_OF_RANGE] = {.name = "index-out-of-range",
                               .title = "An index or a class is beyond its table.",
                               .description =
                                   "Either the table is too small, or the values are not what it "
                                   "expects, as when classes count from 1.",
                               .severity = SW_SEVERITY_ERROR},
    [SW_WRONG_AXIS] = {.name = "wrong-axis",
                       .title = "A call works along another axis than was meant.",
                       .description =
                           "Every size fits, so nothing fails. The usual causes are a missing "
                           "batch_first, a softmax along the wrong dim, and a mask that lines up "
                           "with the queries.",
                       .severity = SW_SEVERITY_WARNING},
    [SW_STALE_ALIAS] = {.name = "stale-alias",
                        .title = "A tensor that was kept as a snapshot has changed.",
                        .description =
                            "state_dict and from_numpy share memory with what they were given. "
                            "Clone what must keep its values.",
                        .severity = SW_SEVERITY_WARNING,
                        .is_about_memory = true},
    [SW_STRIDES_IGNORED] =
        {.name = "strides-ignored",
         .title = "The address of a tensor that is not contiguous was passed on.",
         .description = "Code that is given only a pointer reads the elements in the order of "
                        "memory. Make the tensor contiguous, or pass its strides.",
         .severity = SW_SEVERITY_WARNING,
         .is_about_memory = true},
    [SW_MEMORY_GROWTH] = {.name = "memory-growth",
                          .title = "Graphs are kept from step to step.",
                          .description =
                              "A tensor holds its graph, and all that the graph saved for a "
                              "backward pass. Keep its item(), or detach it.",
                          .severity = SW_SEVERITY_WARNING},
};

const swi_kind *swi_kind_of(sw_kind kind) {
    return (size_t)kind < SWI_COUNT(kinds) ? &kinds[kind] : NULL;
}

const char *sw_kind_name(sw_kind kind) {
    return swi_kind_of(kind) ? kinds[kind].name : NULL;
}
