#include "scale.h"

int main() {
  Scale();
  return 0;
}
