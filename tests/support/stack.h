/* Checking that a call would fit on a stack of 64 KiB, without crashing if it would not. */
#ifndef TESTS_SUPPORT_STACK_H
#define TESTS_SUPPORT_STACK_H

/* These go around the call, in one function. The first fills the part of the stack that the call
 * must not reach with a pattern, and the second asserts that the pattern is still there. Under a
 * sanitizer or without optimisation, frames are much larger, and they do nothing. */
void mark_stack(void);
void assert_stack_sufficed(const char *name);

#endif
