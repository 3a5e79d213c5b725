UPDATE reports SET sender = reporter WHERE sender = '';
