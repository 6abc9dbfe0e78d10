#ifndef CLI_DISPATCH_H
#define CLI_DISPATCH_H

/* The whole command. It is not main itself, because on Windows it lies in graft.dll. */
int graft_main(int argc, char **argv);

#endif
