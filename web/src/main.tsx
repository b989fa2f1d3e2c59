document.body.append("Belay");
