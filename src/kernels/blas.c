/* NumPy, PyTorch or the program may load an OpenBLAS of the same name, before us or after. So ours
 * goes into a link-map namespace of its own, where neither can stand in for the other. That
 * namespace has its own C library, and so its own environment, through which OpenBLAS is told to
 * start no threads while the process's environment stays as it is. */
#include "kernels/blas.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

enum {
    ROW_MAJOR = 101,
    AS_STORED = 111,
    TRANSPOSED = 112
};

/* CBLAS takes real factors by value, and complex ones by address. */
#define GEMM(Factor)                                                                               \
    void(int, int, int, int, int, int, Factor, const void *, int, const void *, int, Factor,       \
         void *, int)
#define GEMV(Factor)                                                                               \
    void(int, int, int, int, Factor, const void *, int, const void *, int, Factor, void *, int)

static struct {
    __typeof__(GEMM(float)) *sgemm;
    __typeof__(GEMM(double)) *dgemm;
    __typeof__(GEMM(const void *)) *cgemm, *zgemm;
    __typeof__(GEMV(float)) *sgemv;
    __typeof__(GEMV(double)) *dgemv;
    __typeof__(GEMV(const void *)) *cgemv, *zgemv;
    int vector_bytes;
} cblas;

#ifdef SWI_WITH_BLAS
#include <dlfcn.h>
#include <gnu/lib-names.h>

#ifndef SWI_BLAS_LIBRARY
#define SWI_BLAS_LIBRARY "libopenblas.so.0"
#endif

static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

/* The bytes in a vector of the kernels that it chose. A name that is not listed is taken to be
 * newer than those that are. */
static int width_of_kernels(void *library) {
    static const struct {
        const char *name;
        int width;
    } cores[] = {{"Haswell", 32}, {"Zen", 32},         {"Prescott", 16},
                 {"Katmai", 16},  {"Barcelona", 16},   {"Nehalem", 16},
                 {"Core2", 16},   {"Sandybridge", 16}, {"Unknown", 16}};
    const char *(*core_name)(void);
    const char *core = find(library, "openblas_get_corename", &core_name) ? core_name() : "";
    for (size_t i = 0; i < SWI_COUNT(cores); i++)
        if (strcmp(core, cores[i].name) == 0)
            return cores[i].width;
    return INT_MAX;
}

static void *open_library(void) {
    static const char *const passed_on[] = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE",
                                            "OPENBLAS_VERBOSE"};
    int (*clear)(void), (*set)(const char *, const char *, int);
    Lmid_t space;
    void *libc = dlmopen(LM_ID_NEWLM, LIBC_SO, RTLD_NOW);
    if (!libc || dlinfo(libc, RTLD_DI_LMID, &space) != 0 || !find(libc, "clearenv", &clear) ||
        !find(libc, "setenv", &set) || clear() != 0 || set("OPENBLAS_NUM_THREADS", "1", 1) != 0 ||
        set("OMP_NUM_THREADS", "1", 1) != 0)
        return NULL;
    for (size_t i = 0; i < SWI_COUNT(passed_on); i++) {
        const char *value = getenv(passed_on[i]);
        if (value && set(passed_on[i], value, 1) != 0)
            return NULL;
    }
    return dlmopen(space, SWI_BLAS_LIBRARY, RTLD_LAZY);
}

static bool load(void) {
    void *library = open_library();
    cblas.vector_bytes = library ? width_of_kernels(library) : 0;
    return library && find(library, "cblas_sgemm", &cblas.sgemm) &&
           find(library, "cblas_dgemm", &cblas.dgemm) &&
           find(library, "cblas_cgemm", &cblas.cgemm) &&
           find(library, "cblas_zgemm", &cblas.zgemm) &&
           find(library, "cblas_sgemv", &cblas.sgemv) &&
           find(library, "cblas_dgemv", &cblas.dgemv) &&
           find(library, "cblas_cgemv", &cblas.cgemv) && find(library, "cblas_zgemv", &cblas.zgemv);
}
#else
static bool load(void) {
    return false;
}
#endif

static pthread_rwlock_t in_use = PTHREAD_RWLOCK_INITIALIZER;
static bool is_loaded;
static atomic_bool is_hidden;

static void wait_until_idle(void) {
    pthread_rwlock_wrlock(&in_use);
}

void swi_blas_end(void) {
    pthread_rwlock_unlock(&in_use);
}

/* The child's thread has another identity, and so cannot unlock. */
static void start_afresh(void) {
    in_use = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

static void watch_for_forks(void) {
    pthread_atfork(wait_until_idle, swi_blas_end, start_afresh);
}

static void load_once(void) {
    is_loaded = load();
}

bool swi_blas_begin(int vector_bytes) {
    static pthread_once_t watching = PTHREAD_ONCE_INIT, loading = PTHREAD_ONCE_INIT;
    pthread_once(&watching, watch_for_forks);
    if (is_hidden || pthread_rwlock_rdlock(&in_use) != 0)
        return false;
    pthread_once(&loading, load_once);
    bool suits = is_loaded && cblas.vector_bytes >= vector_bytes;
    if (!suits)
        swi_blas_end();
    return suits;
}

void swi_pretend_no_blas(bool pretends) {
    is_hidden = pretends;
}

/* A matrix as CBLAS describes it. `pitch` is the distance between its stored lines, or 0 if it has
 * no such description. */
typedef struct stored {
    int order, pitch;
} stored;

/* The limit leaves room for a kernel that works out the bytes of several lines in an int. */
static int pitch_of(int64_t lines, int64_t line_stride, int64_t length, int64_t stride) {
    int64_t pitch = lines == 1 ? length : line_stride;
    return (length == 1 || stride == 1) && pitch >= length && pitch <= INT_MAX / 256 ? (int)pitch
                                                                                     : 0;
}

static stored describe(swi_matrix matrix, int64_t rows, int64_t columns) {
    int pitch = pitch_of(rows, matrix.row_stride, columns, matrix.column_stride);
    if (pitch)
        return (stored){AS_STORED, pitch};
    return (stored){TRANSPOSED, pitch_of(columns, matrix.column_stride, rows, matrix.row_stride)};
}

bool swi_blas_takes(swi_matrix matrix, int64_t rows, int64_t columns) {
    return describe(matrix, rows, columns).pitch != 0;
}

static const float float_factors[2][2] = {{0, 0}, {1, 0}};
static const double double_factors[2][2] = {{0, 0}, {1, 0}};

/* y = a @ x, for `a` of `rows` rows. */
static void multiply_vector(const swi_gemm *gemm, swi_matrix a, int64_t rows, swi_matrix x,
                            int64_t y_stride) {
    stored form = describe(a, rows, gemm->depth);
    int m = (int)(form.order == AS_STORED ? rows : gemm->depth);
    int n = (int)(form.order == AS_STORED ? gemm->depth : rows);
    int x_step = gemm->depth == 1 ? 1 : (int)x.row_stride, y_step = rows == 1 ? 1 : (int)y_stride;
    char *y = gemm->out.data;
    /* A BLAS that scaled what is there by 0 would keep a NaN. */
    int64_t size = swi_dtypes[gemm->dtype].size;
    for (int64_t i = 0; !gemm->adds && i < (y_step == 1 ? 1 : rows); i++)
        memset(y + i * y_step * size, 0, (size_t)(y_step == 1 ? rows * size : size));
    if (gemm->dtype == SW_FLOAT32)
        cblas.sgemv(ROW_MAJOR, form.order, m, n, 1, a.data, form.pitch, x.data, x_step, 1, y,
                    y_step);
    else if (gemm->dtype == SW_FLOAT64)
        cblas.dgemv(ROW_MAJOR, form.order, m, n, 1, a.data, form.pitch, x.data, x_step, 1, y,
                    y_step);
    else if (gemm->dtype == SW_COMPLEX64)
        cblas.cgemv(ROW_MAJOR, form.order, m, n, float_factors[1], a.data, form.pitch, x.data,
                    x_step, float_factors[1], y, y_step);
    else
        cblas.zgemv(ROW_MAJOR, form.order, m, n, double_factors[1], a.data, form.pitch, x.data,
                    x_step, double_factors[1], y, y_step);
}

static void multiply_matrices(const swi_gemm *gemm) {
    stored a = describe(gemm->left, gemm->rows, gemm->depth);
    stored b = describe(gemm->right, gemm->depth, gemm->columns);
    int m = (int)gemm->rows, n = (int)gemm->columns, k = (int)gemm->depth;
    int pitch = (int)gemm->out.row_stride;
    char *left = gemm->left.data, *right = gemm->right.data, *out = gemm->out.data;
    if (gemm->dtype == SW_FLOAT32)
        cblas.sgemm(ROW_MAJOR, a.order, b.order, m, n, k, 1, left, a.pitch, right, b.pitch,
                    gemm->adds, out, pitch);
    else if (gemm->dtype == SW_FLOAT64)
        cblas.dgemm(ROW_MAJOR, a.order, b.order, m, n, k, 1, left, a.pitch, right, b.pitch,
                    gemm->adds, out, pitch);
    else if (gemm->dtype == SW_COMPLEX64)
        cblas.cgemm(ROW_MAJOR, a.order, b.order, m, n, k, float_factors[1], left, a.pitch, right,
                    b.pitch, float_factors[gemm->adds], out, pitch);
    else
        cblas.zgemm(ROW_MAJOR, a.order, b.order, m, n, k, double_factors[1], left, a.pitch, right,
                    b.pitch, double_factors[gemm->adds], out, pitch);
}

void swi_blas_multiply(const swi_gemm *gemm) {
    if (gemm->columns == 1)
        multiply_vector(gemm, gemm->left, gemm->rows, gemm->right, gemm->out.row_stride);
    else if (gemm->rows == 1)
        multiply_vector(gemm, swi_transposed(gemm->right), gemm->columns,
                        swi_transposed(gemm->left), 1);
    else
        multiply_matrices(gemm);
}
