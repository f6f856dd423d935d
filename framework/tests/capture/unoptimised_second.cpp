#include "capture/unoptimised.h"

void CallFromTheMiddleTemplate(void (*function)()) { CallFromTemplate<2>(function); }
