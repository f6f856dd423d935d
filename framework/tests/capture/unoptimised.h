// Templates that lie end to end in a debug build. Two source files have the one in the middle.
#pragma once

template <int kPlace>
void CallFromTemplate(void (*function)()) {
  function();
}

void CallFromThreeTemplates(void (*function)());
void CallFromTheMiddleTemplate(void (*function)());
