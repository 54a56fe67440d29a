/* Python's operators on tensors. They need no signature matched, so most skip the catalog. */
#include "binding.h"

#include <string.h>

/* X(slot, operation, the name of its special method) */
#define BINARY_SLOTS(X)                                                                            \
    X(add, SW_ADD, "add")                                                                          \
    X(subtract, SW_SUB, "sub")                                                                     \
    X(multiply, SW_MUL, "mul")                                                                     \
    X(true_divide, SW_DIV, "truediv")                                                              \
    X(floor_divide, SW_FLOOR_DIVIDE, "floordiv")                                                   \
    X(remainder, SW_REMAINDER, "mod")                                                              \
    X(and, SW_BITWISE_AND, "and")                                                                  \
    X(or, SW_BITWISE_OR, "or")                                                                     \
    X(xor, SW_BITWISE_XOR, "xor")                                                                  \
    X(lshift, SW_BITWISE_LEFT_SHIFT, "lshift")                                                     \
    X(rshift, SW_BITWISE_RIGHT_SHIFT, "rshift")

typedef enum operand_status {
    FAILED,
    FOREIGN,
    READ
} operand_status;

static bool is_array(PyObject *object) {
    return PyObject_CheckBuffer(object) && PyObject_HasAttrString(object, "dtype");
}

/* Tensors, numbers and other libraries' arrays are operands. Other objects get their own turn. */
static inline operand_status read_operand(py_call *call, PyObject *object, sw_operand *operand) {
    if (py_is_tensor(object)) {
        operand->is_number = false;
        operand->tensor = py_handle(object);
        return READ;
    }
    if (!PyLong_Check(object) && !PyFloat_Check(object) && !PyComplex_Check(object) &&
        !is_array(object))
        return FOREIGN;
    swi_value value;
    if (!py_to_value(call, object, &value))
        return FAILED;
    if (value.type == SWI_VALUE_HUGE_INTEGER) {
        PyErr_SetString(PyExc_OverflowError, "the integer overflows 64 bits: write it as a float");
        return FAILED;
    }
    return swi_value_operand(&value, operand) ? READ : FOREIGN;
}

static PyObject *operate(sw_op op, PyObject *left, PyObject *right, bool is_in_place) {
    PY_CALL(call);
    sw_operand operands[2];
    operand_status read = read_operand(&call, left, &operands[0]);
    if (read == READ)
        read = read_operand(&call, right, &operands[1]);
    if (read != READ)
        return read == FOREIGN ? Py_NewRef(Py_NotImplemented) : NULL;
    if (!is_in_place)
        return py_wrap(sw_apply_at(&call.context.site, op, (sw_operands){operands, 2}));
    sw_error *error = sw_apply__at(&call.context.site, op, (sw_operands){operands, 2});
    return error ? py_raise(error) : Py_NewRef(left);
}

static PyObject *operate_as(const char *name, sw_op op, PyObject *left, PyObject *right,
                            bool is_in_place) {
    PyObject *result = operate(op, left, right, is_in_place);
    return result ? result
                  : py_recover(
                        &(py_failed_call){.name = name, .self = left, .args = &right, .count = 1});
}

#define DEFINE(slot, op, name)                                                                     \
    static PyObject *operator_##slot(PyObject *left, PyObject *right) {                            \
        return operate_as("__" name "__", op, left, right, false);                                 \
    }                                                                                              \
    static PyObject *in_place_##slot(PyObject *left, PyObject *right) {                            \
        return operate_as("__i" name "__", op, left, right, true);                                 \
    }
BINARY_SLOTS(DEFINE)

static PyObject *power(PyObject *left, PyObject *right, PyObject *modulus) {
    return modulus == Py_None ? operate(SW_POW, left, right, false) : Py_NewRef(Py_NotImplemented);
}

static PyObject *in_place_power(PyObject *left, PyObject *right, PyObject *modulus) {
    return modulus == Py_None ? operate(SW_POW, left, right, true) : Py_NewRef(Py_NotImplemented);
}

static PyObject *compare(PyObject *self, PyObject *other, int comparison) {
    static const sw_op ops[] = {[Py_LT] = SW_LT, [Py_LE] = SW_LE, [Py_EQ] = SW_EQ,
                                [Py_NE] = SW_NE, [Py_GT] = SW_GT, [Py_GE] = SW_GE};
    return operate(ops[comparison], self, other, false);
}

static PyObject *unary(sw_op op, PyObject *self) {
    sw_site site = py_site(NULL);
    return py_wrap(sw_unary_at(&site, op, py_handle(self)));
}

static PyObject *negative(PyObject *self) {
    return unary(SW_NEG, self);
}

static PyObject *absolute(PyObject *self) {
    return unary(SW_ABS, self);
}

static PyObject *invert(PyObject *self) {
    return unary(SW_BITWISE_NOT, self);
}

/* The operators that are methods of the catalog. */
static PyObject *positive_method, *matmul_method;

static PyObject *positive(PyObject *self) {
    return PyObject_CallFunctionObjArgs(positive_method, self, NULL);
}

static PyObject *matrix_multiply(PyObject *left, PyObject *right) {
    if (!py_is_tensor(left) || !(py_is_tensor(right) || is_array(right)))
        Py_RETURN_NOTIMPLEMENTED;
    return PyObject_CallFunctionObjArgs(matmul_method, left, right, NULL);
}

/* `item in x` is whether x == item anywhere. */
static int contains(PyObject *self, PyObject *item) {
    PY_AUTO PyObject *matches = operate(SW_EQ, self, item, false);
    if (matches == Py_NotImplemented)
        py_fail(SW_RUNTIME_ERROR, "contains", "only a number or a tensor can be in a tensor");
    if (!matches || matches == Py_NotImplemented)
        return -1;
    sw_site site = py_site("__contains__(...)");
    SW_AUTO sw_tensor *any = sw_any_at(&site, py_handle(matches), SW_NO_DIMS, false);
    sw_scalar answer;
    sw_error *error = sw_item_at(&site, any, &answer);
    if (error)
        py_raise(error);
    return error ? -1 : (int)answer.integer;
}

#define SLOTS(slot, op, name)                                                                      \
    {Py_nb_##slot, operator_##slot}, {Py_nb_inplace_##slot, in_place_##slot},

void py_add_operator_slots(PyType_Slot *slots) {
    static const PyType_Slot operators[] = {BINARY_SLOTS(SLOTS){Py_nb_power, power},
                                            {Py_nb_inplace_power, in_place_power},
                                            {Py_nb_matrix_multiply, matrix_multiply},
                                            {Py_nb_negative, negative},
                                            {Py_nb_positive, positive},
                                            {Py_nb_absolute, absolute},
                                            {Py_nb_invert, invert},
                                            {Py_tp_richcompare, compare},
                                            {Py_sq_contains, contains}};
    _Static_assert(SWI_COUNT(operators) < PY_MOST_SLOTS / 2, "room for the slots");
    while (slots->slot)
        slots++;
    memcpy(slots, operators, sizeof operators);
}

bool py_init_operators(void) {
    PyObject *type = (PyObject *)py_tensor_type;
    matmul_method = PyObject_GetAttrString(type, "matmul");
    positive_method = matmul_method ? PyObject_GetAttrString(type, "positive") : NULL;
    /* With this, NumPy leaves `array + tensor` to the tensor. */
    PY_AUTO PyObject *priority = positive_method ? PyLong_FromLong(1000) : NULL;
    return priority && PyObject_SetAttrString(type, "__array_priority__", priority) == 0;
}
