/* Timing PyTorch's own work, with none of the recorder's and nothing twice. */
#include "pytorch.h"

#include "base/clock.h"

static _Thread_local uint64_t lap_count;

py_torch_lap py_torch_start_lap(void) {
    return (py_torch_lap){.start = swi_nanoseconds(), .earlier_laps = lap_count};
}

void py_torch_end_lap(py_torch_lap lap) {
    double seconds = (double)(swi_nanoseconds() - lap.start) / SWI_SECOND;
    if (lap_count++ == lap.earlier_laps)
        sw_watch_spent(py_loans.has_fake_tensors == Py_True ? -1 : seconds);
}
