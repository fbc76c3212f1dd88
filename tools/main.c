#include "library/holdfast.h"

int main(int argc, char **argv)
{
	return holdfast_main(argc, argv, NULL);
}
