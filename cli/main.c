#include "dispatch.h"

int main(int argc, char **argv) { return graft_main(argc, argv); }
