/* DLPack, in and out. */
#include <stridewise/dlpack.h>

#include <string.h>

#include <stridewise/dlpack_abi.h>

#include "base/memory.h"
#include "tensor/access.h"

static DLDataType type_of(sw_dtype dtype) {
    static const uint8_t codes[] = {[SW_NUMBER_BOOL] = kDLBool,
                                    [SW_NUMBER_INT] = kDLInt,
                                    [SW_NUMBER_UINT] = kDLUInt,
                                    [SW_NUMBER_FLOAT] = kDLFloat,
                                    [SW_NUMBER_COMPLEX] = kDLComplex};
    uint8_t code = dtype == SW_BFLOAT16        ? kDLBfloat
                   : dtype == SW_FLOAT8_E4M3FN ? kDLFloat8_e4m3fn
                   : dtype == SW_FLOAT8_E5M2   ? kDLFloat8_e5m2
                                               : codes[sw_dtype_kind(dtype)];
    return (DLDataType){.code = code, .bits = (uint8_t)(8 * sw_dtype_size(dtype)), .lanes = 1};
}

typedef struct {
    union {
        DLManagedTensorVersioned versioned;
        DLManagedTensor legacy;
    };
    sw_storage *pinned;
    int64_t words[]; /* These hold the shape, and then the strides. */
} exported;

static void delete_exported(exported *self) {
    sw_storage_unpin(self->pinned);
    swi_free(self);
}

static void delete_versioned(DLManagedTensorVersioned *self) {
    delete_exported(self->manager_ctx);
}

static void delete_legacy(DLManagedTensor *self) {
    delete_exported(self->manager_ctx);
}

static sw_error *export_tensor(const sw_site *site, const sw_tensor *tensor, bool has_place,
                               bool is_legacy, exported **result) {
    swi_call call = {.form = "to_dlpack()", .verb = "export"};
    swi_attempt attempt = swi_attempt_on(site, &call, tensor);
    sw_error *error = swi_check_readable(&attempt, tensor);
    if (error || !has_place)
        return error ? error : swi_explain_null(&attempt, "place for the result");
    bool read_only = tensor->storage->read_only;
    if (is_legacy && read_only)
        return SWI_FAIL(&attempt, .reason = "it is read-only, which DLPack before 1.0 cannot say");
    int rank = tensor->step->rank;
    exported *self = *result = swi_allocate(sizeof *self + 2 * (size_t)rank * sizeof(int64_t));
    if (!self)
        return &swi_out_of_memory_error;
    self->pinned = sw_storage_pin(tensor->storage);
    memcpy(self->words, tensor->step->words, 2 * (size_t)rank * sizeof(int64_t));
    DLTensor view = {.data = sw_data_ptr(tensor),
                     .device = {kDLCPU, 0},
                     .ndim = rank,
                     .dtype = type_of(tensor->step->dtype),
                     .shape = self->words,
                     .strides = self->words + rank};
    if (is_legacy)
        self->legacy =
            (DLManagedTensor){.dl_tensor = view, .manager_ctx = self, .deleter = delete_legacy};
    else
        self->versioned =
            (DLManagedTensorVersioned){.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                       .manager_ctx = self,
                                       .deleter = delete_versioned,
                                       .flags = read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                       .dl_tensor = view};
    return NULL;
}

sw_error *sw_to_dlpack_at(const sw_site *site, const sw_tensor *tensor,
                          DLManagedTensorVersioned **managed) {
    exported *self = NULL;
    sw_error *error = export_tensor(site, tensor, managed, false, &self);
    if (managed)
        *managed = self ? &self->versioned : NULL;
    return error;
}

sw_error *sw_to_dlpack_legacy_at(const sw_site *site, const sw_tensor *tensor,
                                 DLManagedTensor **managed) {
    exported *self = NULL;
    sw_error *error = export_tensor(site, tensor, managed, true, &self);
    if (managed)
        *managed = self ? &self->legacy : NULL;
    return error;
}

static const swi_call import_call = {.form = "from_dlpack(...)", .verb = "import the tensor"};

static bool check_import(const DLTensor *view, sw_dtype *dtype, sw_refusal *why) {
    int32_t device = view->device.device_type;
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost)
        return SWI_REFUSE(why, .facts = {device},
                          .reason = "it is on DLPack's device type {0}, and only the CPU's memory "
                                    "can be used: move it there first");
    if (view->ndim < 0)
        return SWI_REFUSE(why, .reason = "it claims {0} dims", .facts = {view->ndim});
    for (*dtype = 0; swi_is_dtype(*dtype); ++*dtype) {
        DLDataType type = type_of(*dtype);
        if (type.code == view->dtype.code && type.bits == view->dtype.bits &&
            view->dtype.lanes == 1)
            return true;
    }
    return SWI_REFUSE(why, .category = SW_TYPE_ERROR,
                      .reason = "no dtype has DLPack's type code {0} with {1 bit} and {2 lane}",
                      .facts = {view->dtype.code, view->dtype.bits, view->dtype.lanes});
}

static sw_tensor *import_tensor(const swi_attempt *attempt, const DLTensor *view, sw_blob blob) {
    sw_dtype dtype = SW_BOOL;
    sw_refusal why;
    if (!check_import(view, &dtype, &why))
        return swi_tensor_failing(swi_explain_failure(attempt, &why));
    uintptr_t address;
    if (__builtin_add_overflow((uintptr_t)view->data, view->byte_offset, &address))
        return swi_tensor_failing(SWI_FAIL(attempt, .reason = "its byte_offset overflows"));
    blob.data = view->data ? (void *)address : NULL;
    size_t rank = (size_t)view->ndim;
    return swi_wrap(attempt, &blob, sw_dims_of(view->shape, rank),
                    view->strides ? sw_dims_of(view->strides, rank) : SW_NO_DIMS, dtype);
}

static void return_versioned(void *context) {
    DLManagedTensorVersioned *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

static void return_legacy(void *context) {
    DLManagedTensor *managed = context;
    if (managed->deleter)
        managed->deleter(managed);
}

sw_tensor *sw_from_dlpack_at(const sw_site *site, DLManagedTensorVersioned *managed) {
    swi_attempt attempt = {.site = site, .call = &import_call, .input = NULL};
    if (!managed)
        return swi_tensor_failing(swi_explain_null(&attempt, "managed tensor"));
    if (managed->version.major != DLPACK_MAJOR_VERSION)
        return swi_tensor_failing(SWI_FAIL(&attempt, .facts = {managed->version.major},
                                           .reason = "it is of DLPack {0}, and only 1 is known"));
    bool read_only = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
    sw_blob blob = {.read_only = read_only, .deleter = return_versioned, .context = managed};
    return import_tensor(&attempt, &managed->dl_tensor, blob);
}

sw_tensor *sw_from_dlpack_legacy_at(const sw_site *site, DLManagedTensor *managed) {
    swi_attempt attempt = {.site = site, .call = &import_call, .input = NULL};
    if (!managed)
        return swi_tensor_failing(swi_explain_null(&attempt, "managed tensor"));
    sw_blob blob = {.deleter = return_legacy, .context = managed};
    return import_tensor(&attempt, &managed->dl_tensor, blob);
}
