// Built twice, with two names for the function that calls back.
extern "C" __attribute__((noinline)) void CALLER_NAME(void (*function)()) { function(); }
extern "C" void EnterPlugin(void (*function)()) { CALLER_NAME(function); }
