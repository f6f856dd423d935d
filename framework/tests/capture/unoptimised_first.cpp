#include "capture/unoptimised.h"

void CallFromThreeTemplates(void (*function)()) {
  CallFromTemplate<1>(function);
  CallFromTemplate<2>(function);
  CallFromTemplate<3>(function);
}
