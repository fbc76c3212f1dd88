#include "agent/control/control_address.h"

#include <fcntl.h>
#include <unistd.h>

int control_advertise(const char *folder, struct err *err)
{
	struct address address;
	int folder_fd = address_in_folder(&address, folder, CONTROL_SOCKET_NAME, err);

	if (folder_fd < 0 || fcntl(folder_fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0)
		return folder_fd;
	int rc = err_errno(err, "lock %s", folder);
	close(folder_fd);
	return rc;
}

bool control_is_advertised(int folder_fd)
{
	struct flock lock = {.l_type = F_WRLCK};

	return fcntl(folder_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
